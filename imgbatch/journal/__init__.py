"""The run state in OUT: what is done, what is ours, and what is out of date."""
