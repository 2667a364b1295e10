"""Reading a manifest, with no Gramine installed."""
