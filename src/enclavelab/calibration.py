"""Fitting a platform to a machine."""

from enclavelab.measure.calibration import calibrate
from enclavelab.measure.calibration.guest import calibrate_guest, time_plain_vm
from enclavelab.measure.calibration.platform_file import write_platform

__all__ = ["calibrate", "calibrate_guest", "time_plain_vm", "write_platform"]
