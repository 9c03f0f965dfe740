"""Baselines that are made from a model's own traffic.

After each evaluation the `learner` takes three steps: `labels` brings the outcomes of each baseline up to date,
`new_versions` gives a first baseline to each version that has none, and `renewal` replaces a draft or a borrowed one.
"""
