"""A user's own estimator. The pickle in formats/1 names this module and class."""

from driftkeel.training.logistic import LogisticRegression


class Subclassed(LogisticRegression):
    pass
