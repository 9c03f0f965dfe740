"""CSV and JSON Lines, as people and programs really write them."""
