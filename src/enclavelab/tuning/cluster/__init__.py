"""Where trials run: on this machine one at a time, or on the nodes of a cluster."""
