"""Find what a dataset is better without: blank pictures, duplicates, leaks and wrong labels."""
