"""One file per algorithm. What they share is in `parts`."""
