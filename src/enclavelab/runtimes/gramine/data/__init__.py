"""The encrypted copy of a program's data: making it, and getting the data back."""
