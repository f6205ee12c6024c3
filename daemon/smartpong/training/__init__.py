"""The loop that all runs share, and evaluation. It knows no file or socket."""
