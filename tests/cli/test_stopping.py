"""SIGTERM is taken as Ctrl-C is."""

import signal

import pytest

from enclavelab.cli.stopping import interrupt_on_sigterm
from enclavelab.core.interrupts import uninterrupted


@pytest.fixture(autouse=True)
def _handlers_restored():
    handlers = {each: signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)}
    yield
    for each, handler in handlers.items():
        signal.signal(each, handler)


def test_it_waits_for_an_uninterrupted_block():
    finished = []

    def save():
        with uninterrupted():
            signal.raise_signal(signal.SIGTERM)
            finished.append("saved")

    signal.signal(signal.SIGINT, signal.default_int_handler)
    interrupt_on_sigterm()
    with pytest.raises(KeyboardInterrupt):
        save()
    assert finished == ["saved"]


def test_it_stops_a_background_job_that_ignores_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    interrupt_on_sigterm()
    with pytest.raises(KeyboardInterrupt):
        signal.raise_signal(signal.SIGTERM)
