"""Pure arithmetic on summaries."""
