"""The search strategies. A file here that defines `STRATEGY` adds one."""
