"""The replay model as a first guess for a search."""
