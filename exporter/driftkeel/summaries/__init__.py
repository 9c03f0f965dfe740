"""Small values that add up: counts and loss sums per time bucket and cell."""
