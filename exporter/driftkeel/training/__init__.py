"""Fitting and choosing models, and keeping them on disk."""
