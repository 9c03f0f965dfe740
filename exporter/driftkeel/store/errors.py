"""What can go wrong with the state folder."""

from driftkeel.errors import DriftkeelError


class StoreError(DriftkeelError):
    """The state folder cannot be read or written."""


class Taken(StoreError):
    """Another process answers for some of the same models."""
