"""Where files live: local folders, object stores and tars."""
