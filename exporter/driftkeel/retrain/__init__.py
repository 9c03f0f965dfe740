"""The retrain request: its life, what holds it back, and its delivery."""
