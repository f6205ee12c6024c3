"""Each module is one command: `python -m benchmarks.NAME`. They drive the installed commands in a scratch home."""
