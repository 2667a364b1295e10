from pathlib import Path

from enclavelab.runtimes.configuring.variables import read_variables
from enclavelab.runtimes.reading.configuration import RuntimeFile


class ToyFile(RuntimeFile):
    @property
    def enclave_bytes(self):
        return int(self.get("TOY_MEMORY", 0))


def read(path, variables):
    return ToyFile(Path(path), read_variables(Path(path)), {})
