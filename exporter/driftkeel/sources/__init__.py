"""Prometheus, files and databases, each read into summaries. Rows never leave this package."""
