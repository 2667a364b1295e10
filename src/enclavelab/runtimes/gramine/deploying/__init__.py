"""The files that take an image and its manifest to a container that runs under SGX."""
