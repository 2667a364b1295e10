"""A confidential VM, in which a program runs as it is, on an ordinary kernel."""

from enclavelab.runtimes.interface import Runtime


class ConfidentialVm(Runtime):
    name, title = "vm", "A confidential VM"
    model, owns_model = "vm", True
    runs_everything = True


RUNTIME = ConfidentialVm()
