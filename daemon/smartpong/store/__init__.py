"""Parquet tables and checkpoints: the only code that knows the files."""
