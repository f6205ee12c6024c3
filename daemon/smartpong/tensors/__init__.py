"""What games, agents and training share of torch: compiling, noise and CUDA graphs."""
