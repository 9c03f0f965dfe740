"""The whole loop, retraining included, run over a labeled table."""
