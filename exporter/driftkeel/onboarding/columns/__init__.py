"""What the columns of a log hold."""
