"""Port or shim: put only the sensitive part in an enclave, or run all of the program in one?"""

from enclavelab.predict.advice.porting.sensitive import Sensitive
from enclavelab.predict.advice.porting.verdict import port_or_shim

__all__ = ["Sensitive", "port_or_shim"]
