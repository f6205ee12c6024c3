"""The two commands. Each imports its heavy parts only when it needs them."""
