"""The pipeline from a config to verdicts."""
