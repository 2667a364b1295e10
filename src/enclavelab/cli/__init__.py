"""The command line. A file that defines a function of its own name is a command."""
