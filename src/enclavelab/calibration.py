"""Fitting a platform to a machine."""

from enclavelab.measure.calibration import calibrate, write_platform

__all__ = ["calibrate", "write_platform"]
