"""A result's screen."""

from enclavelab.report.terminal import screen
from enclavelab.report.views import view_of


def short_screen_of(document, **asked):
    return screen(view_of(document, **asked))


def screen_of(document, **asked):
    """With everything, as --verbose shows it."""
    return screen(view_of(document, **asked), verbose=True)
