"""Writes docs/reference/ from the declarations in the code. A file with `page()` is one page."""
