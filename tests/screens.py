"""A result's screen."""

from enclavelab.report.terminal import screen
from enclavelab.report.views import view_of


def screen_of(document, **asked):
    return screen(view_of(document, **asked))
