"""A person playing a game."""
