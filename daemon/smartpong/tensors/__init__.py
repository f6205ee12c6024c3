"""What games, agents and training share of torch: devices, compiling, noise and CUDA graphs."""
