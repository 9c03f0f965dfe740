"""Baselines from a model's own traffic: which stretch of it, what to leave out, and when to read it again."""
