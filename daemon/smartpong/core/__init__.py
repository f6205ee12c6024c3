"""What the parts agree on: games, agents, scenes and errors."""
