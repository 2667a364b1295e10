"""A throw-away copy of the machine's files, under the same paths. Start from `copy.py`.

The other modules run without site-packages: import only the standard library there.
"""
