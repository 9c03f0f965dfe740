"""Fitting, choosing and promoting models, and the whole loop run over a labeled table."""
