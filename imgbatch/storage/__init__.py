"""Where files live: local folders, object stores and tars; and the journal of a run."""
