"""The `driftkeel` command."""
