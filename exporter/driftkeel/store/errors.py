"""What can go wrong with the store."""

from driftkeel.errors import DriftkeelError


class StoreError(DriftkeelError):
    """The store cannot be read or written."""


class Taken(StoreError):
    """Another process answers for some of the same models."""


class Away(StoreError):
    """The database does not answer, and may do so again by itself."""
