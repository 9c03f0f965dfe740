"""Typed columns over ranges of time, from files and databases. It knows nothing of models."""
