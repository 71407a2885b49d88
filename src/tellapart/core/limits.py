"""How much input is accepted. Each limit lies above anything ordinary, and docs/formats.md states it."""

MAX_JPEG_PIXELS = 250_000_000  # a JPEG can be decoded at an eighth of its size
MAX_PIXELS = 130_000_000  # other kinds are decoded whole
MAX_RECORD_BYTES = 512 * 2**20  # one image file or TFRecord record
MAX_COLUMNS = 1_000_000  # 512 x 512 in colour fits
MAX_LINE_BYTES = 32 * 2**20
MAX_SHEET_CELLS = 100_000_000  # calamine's own limit
# A label list is held in memory. These three together keep it to about 2 GB, and ImageNet's list fits.
MAX_LIST_BYTES = 128 * 2**20
MAX_LIST_LINES = 2_000_000
MAX_LIST_CELLS = 10_000_000
MAX_CLASSES = 50_000
MAX_LABEL_CELLS = 500_000_000  # images times labels, where an image may have several
MAX_DEPTH = 64  # folders inside each other

# Compressed data may grow to FREE_EXPANSION_BYTES at any ratio, and past it to MAX_EXPANSION times its size.
MAX_EXPANSION = 150
FREE_EXPANSION_BYTES = 256 * 2**20
