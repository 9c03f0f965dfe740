"""Rows in files, behind addresses and in databases, summarised where they are."""
