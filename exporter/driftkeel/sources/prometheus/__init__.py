"""Predictions counted exactly from the counters and histograms in Prometheus, or a server with its API."""
