"""Labels in rows: which one counts, how they are spelled, and whether they still come."""
