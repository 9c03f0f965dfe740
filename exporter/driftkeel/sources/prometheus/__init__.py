"""Predictions and outcomes counted exactly from the series in Prometheus, or a server with its API."""
