"""Results as screens of text."""

from enclavelab.report.terminal.advice import advice_screen
from enclavelab.report.terminal.measurement import measurement_screen
from enclavelab.report.terminal.next_step import Invocation
from enclavelab.report.terminal.prediction import prediction_screen
from enclavelab.report.terminal.text import show

__all__ = ["Invocation", "advice_screen", "measurement_screen", "prediction_screen", "show"]
