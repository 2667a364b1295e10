"""Reading what a load generator printed. A file here that defines `GENERATOR` adds one."""
