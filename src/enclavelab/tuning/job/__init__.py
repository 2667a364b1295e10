"""A job as something to search: its plan, its parameters, its files and its runs."""
