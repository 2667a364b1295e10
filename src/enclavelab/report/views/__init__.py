"""A module for each kind of document, named after it, whose `view` says what to show."""
