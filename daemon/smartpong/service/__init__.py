"""The supervisor: the queue, the workers and the socket server."""
