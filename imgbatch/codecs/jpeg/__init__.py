"""JPEG: its segments, and pixels by libjpeg-turbo."""
