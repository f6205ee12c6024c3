"""Programs that import a game or a user's class, and print as JSON what it is like. See `config.probes`."""
