"""The `driftkeel` command: one module per subcommand."""
