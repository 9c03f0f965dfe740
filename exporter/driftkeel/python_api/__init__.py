"""The functions that notebooks and pipelines call."""
