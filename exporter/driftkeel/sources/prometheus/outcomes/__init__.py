"""Labeled outcomes from counters, histograms and Recorders."""
