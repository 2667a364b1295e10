"""A file for each known program or library. `runtimes/known.py` gives the format."""
