"""Atari Pong: the replica, the real emulator, and the observations that they share."""
