"""Writing and reviewing a runtime's configuration."""

import sys

from enclavelab.predict import reviewing as checking
from enclavelab.runtimes.configuring.configuring import configure
from enclavelab.runtimes.gramine.data.decrypting import decrypt
from enclavelab.runtimes.gramine.data.encrypting import encrypt
from enclavelab.runtimes.gramine.data.packing import pack

__all__ = ["checking", "configure", "decrypt", "encrypt", "pack"]
sys.modules[f"{__name__}.checking"] = checking
