"""Running a program so that its whole process tree can be measured, and never outlives us.

The supervisor imports this package in a bare interpreter, so this file imports nothing.
"""
