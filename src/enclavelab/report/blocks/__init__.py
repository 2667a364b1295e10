"""The charts, tables and notes that views are put together from."""
