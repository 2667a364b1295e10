"""Starting a program inside an unpacked image, with no privileges. Start from `entering.py`.

These modules run in the supervisor, without site-packages: import only the standard library.
"""
