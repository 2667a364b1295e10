"""Where trials run."""

import sys

from enclavelab.tuning.cluster import connecting, interface

__all__ = ["connecting", "interface"]
sys.modules[f"{__name__}.connecting"] = connecting
sys.modules[f"{__name__}.interface"] = interface
