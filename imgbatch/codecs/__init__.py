"""Bytes to pixels and back. Nothing here knows a file, and nothing prints."""
