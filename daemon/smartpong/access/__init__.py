"""How commands, the dashboard and Python reach a home: through its daemon, by starting one, or with none."""
