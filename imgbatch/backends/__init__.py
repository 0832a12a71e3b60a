"""Run programs on pixels: `cpu` and `cuda`, with the same bytes."""
