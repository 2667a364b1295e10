"""Errors, units, files and the machine: what every other package builds on."""
