"""Sudden changes in the mix of a model's output.

`search` finds the first span of hours that is unlike the `usual_mix`. `incidents` follows it to its end, unless it is
one of the `bursts`. `analysis` keeps the result from one cycle to the next.
"""
