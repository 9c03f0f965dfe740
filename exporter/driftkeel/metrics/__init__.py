"""Declaring metrics, and their exposition. Each part of the product declares its own, in its `metrics.py`."""
