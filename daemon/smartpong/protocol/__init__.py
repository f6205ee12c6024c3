"""The daemon's messages, and the client that speaks them."""
