"""What takes the outputs: a folder, tars, one file or a pipe."""
