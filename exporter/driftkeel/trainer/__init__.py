"""A ready retrain service: takes a request, trains in the background, and answers the exporter."""
