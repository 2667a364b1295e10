from enclavelab.runtimes.configuring.variables import chosen_variables, read_variables
from enclavelab.runtimes.launching.base import Prepared, RealRuntime

from . import RUNTIME


class ToyBackend(RealRuntime):
    tools, install, settings_read = RUNTIME.programs, RUNTIME.install, tuple(RUNTIME.setting_keys)
    needs_device = uses_enclave = False

    def prepare(self, job, progress):
        own = read_variables(self.options.manifest) if self.options.manifest else {}
        variables = own | chosen_variables(self, RUNTIME, "TOY_")
        return Prepared([str(self.paths["env"]), *job.command()], variables)


BACKEND = ToyBackend
