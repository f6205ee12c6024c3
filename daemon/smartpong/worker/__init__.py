"""The process that trains: it joins training, the store and the protocol."""
