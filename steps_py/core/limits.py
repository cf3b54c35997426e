"""Sizes past which input is refused at once. docs/formats.md lists them for users."""

MAX_PHONE_ID = 100_000
MAX_PDF_ID = 1_000_000
MAX_PDF_CLASS = 1_000
MAX_CONTEXT_WIDTH = 31
MAX_CLASSES = 256
MAX_FOLDS = 100
MAX_OVERLAPS = 5_000_000
MAX_WORD_FRAMES = 500
MAX_JOBS = 10_000
MAX_OBJECT_BYTES = 1 << 31
