"""What a file may declare. docs/formats.md states these; `--max-pixels` bounds the size."""

MOST_BANDS = 4096  # hyperspectral cameras have some hundreds
MOST_FRAMES = 65_535  # frames or pages
MOST_SCANS = 100  # of a JPEG; encoders write about ten
