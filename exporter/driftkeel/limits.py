"""The sizes past which input is refused or folded, so that memory and series stay bounded."""

CONFIG_BYTES = 16 * 2**20
CONFIG_DEPTH = 32
CONFIG_VALUES = 2_000_000
MODELS = 20_000
VERSIONS = 20
BINS = 500
CLASSES = 10_000
FEATURES = 500
SEGMENTS = 10
CATEGORIES = 50
SEGMENT_VALUES = 20
# A value that fewer rows have may be an id, and is not named.
ROWS_FOR_A_NAME = 5
# Of bins, segment values and versions without a baseline, only this many that matter most get series.
SERIES = 20
BASELINE_BYTES = 16 * 2**20
REQUEST_BYTES = BASELINE_BYTES
# Packed data may unpack to this much, plus this factor times its size. Logs shrink about tenfold.
UNPACKED_BYTES, UNPACKED_FACTOR = 64 * 2**20, 200
# The start of the year 9999, in seconds since 1970.
LATEST_TIME = 253_370_764_800
