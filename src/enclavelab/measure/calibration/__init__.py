"""Fitting a platform to the times of microbenchmarks on a backend."""

from enclavelab.measure.calibration.calibrating import calibrate
from enclavelab.measure.calibration.platform_file import check_destination, write_platform

__all__ = ["calibrate", "check_destination", "write_platform"]
