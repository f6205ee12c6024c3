"""One file per algorithm, and the parts that they share."""
