"""How exactly numbers are taken. The Recorder uses these too, so this imports nothing."""

# A probability is kept so far from 0 and 1 in the log loss.
CLIP = 1e-6
# A probability may pass 0 or 1 by a rounding error.
SLACK = 1e-6
# Wider than float32's rounding, so that 0.3 falls in the same cell from a CSV file and from a REAL column.
TOLERANCE = 1.2e-7
