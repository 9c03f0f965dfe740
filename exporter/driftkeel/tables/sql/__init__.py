"""SQL text, in each engine's dialect."""
