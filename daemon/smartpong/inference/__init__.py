"""Using a trained agent: as a function, in an evaluation, for a dataset or exported."""
