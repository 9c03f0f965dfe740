"""The embedded engine, which reads files and joins rows from different places."""
