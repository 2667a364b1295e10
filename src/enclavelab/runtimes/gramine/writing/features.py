"""The keys that turn on what the program was seen to need."""

from collections.abc import Mapping

from enclavelab.runtimes.configuring.request import Request
from enclavelab.runtimes.gramine.writing.layout import RESOLVER
from enclavelab.runtimes.gramine.writing.sizes import switches
from enclavelab.runtimes.gramine.writing.template import Entry
from enclavelab.runtimes.gramine.writing.usage import Use


def called(request: Request, *names: str) -> bool:
    """Whether any recording made one of these syscalls."""
    return any(use.name in names for each in request.profiles for use in each.whole.by_syscall)


def feature_entries(request: Request, uses: Mapping[str, Use], edmm: bool) -> list[Entry]:
    entries: list[Entry] = []

    def add(wanted: object, key: str, value: object, reason: str, insecure: bool = False) -> None:
        if wanted:
            entries.append(Entry(key, value, reason, insecure))

    serves = any(profile.run.port for profile in request.profiles) or called(request, "listen")
    add(serves, "sys.enable_sigterm_injection", True, "Lets the host stop the server cleanly.")
    add(called(request, "flock"), "sys.experimental__enable_flock", True, "The program uses flock.")
    add(
        RESOLVER in uses,
        "sys.enable_extra_runtime_domain_names_conf",
        True,
        f"The program resolves names, and Gramine gives it a checked copy of {RESOLVER}.",
    )
    entries += switches(request.settings, edmm or any(p.endswith("/libjvm.so") for p in uses))
    add(
        "eventfd" in request.insecure,
        "sys.insecure__allow_eventfd",
        True,
        "The host keeps eventfd counters, so that processes can share them, as you asked.",
        insecure=True,
    )
    if "debug" in request.insecure:
        add(True, "sgx.debug", True, "The host can read the enclave, as you asked.", insecure=True)
    else:
        add(True, "sgx.debug", False, "The host can read the memory of a debug enclave.")
    return entries
