"""Tables and queries in SQL databases."""
