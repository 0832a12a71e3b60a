"""From the bytes of a sample to the bytes of its outputs. It knows no storage."""
