"""What yields samples: a folder, a list, tars or a pipe."""
