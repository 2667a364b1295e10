"""Fitting a platform to a machine."""

from enclavelab.measure.calibration import calibrate
from enclavelab.measure.calibration.platform_file import write_platform

__all__ = ["calibrate", "write_platform"]
