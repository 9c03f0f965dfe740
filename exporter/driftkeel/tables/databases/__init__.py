"""OpenTables and queries in SQL databases."""
