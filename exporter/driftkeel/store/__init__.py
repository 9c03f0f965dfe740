"""What survives a restart: baseline history and retrain requests, in SQLite."""
