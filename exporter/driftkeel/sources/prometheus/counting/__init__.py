"""Exact increases of counters, per time bucket, kept up to date with a few queries."""
