"""Logged history, replayed through the real verdict and retrain gate."""
