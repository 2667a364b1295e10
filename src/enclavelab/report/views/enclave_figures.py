"""The figures that mean nothing for a confidential VM, which its views leave out."""

_WORDS = ("ocalls", "ecalls", "epc_", "enclave_", "delegated", "fallbacks", "modelled_tlb")


def of_an_enclave(figure: str) -> bool:
    """`figure` is a name such as `counts.ocalls`."""
    name = figure.removeprefix("counts.").removeprefix("startup_")
    return name.startswith(_WORDS)
