"""A car that steers around sand, and its maps."""
