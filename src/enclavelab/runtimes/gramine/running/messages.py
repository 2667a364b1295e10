"""What Gramine writes to standard error. The target's own errors go to standard output."""

import re

SGX_LOADER = "Gramine is starting. Parsing TOML manifest file"
"""Only the SGX loader says this, and it has no simulation to fall back to."""
TRAPPING = re.compile(r"Emulating a raw (?:syscall instruction|system/supervisor call)")

BANNERS = (
    r"^\s*$",
    r"^-{20,}$",
    SGX_LOADER,
    TRAPPING.pattern,
    r"^Gramine (?:detected the following insecure|will continue application execution)",
    r"^  - (?:sgx|loader|sys|fs)\.",
    r"----- (?:Total SGX stats|SGX stats for thread|SGX enclave loading time)",
    r"  # of (?:EENTERs|EEXITs|AEXs|a?sync signals):",
)

_SIZE = "Double sgx.enclave_size, such as with --key sgx.enclave_size=4G."
FAILURES = {
    "no available TCS pages left": (
        "The enclave ran out of thread slots.",
        "Raise sgx.max_threads, such as with --key sgx.max_threads=64.",
    ),
    "Enclave size not a power of two": (
        "The enclave's size is not a power of two.",
        "Round sgx.enclave_size up to one.",
    ),
    "Enclave size is not large enough|Out-of-memory in library OS": (
        "The enclave ran out of memory.",
        _SIZE,
    ),
    "EDMM feature was requested in manifest, but (CPU|SGX driver)": (
        r"The manifest asks for EDMM, which this machine's \1 lacks.",
        "Set sgx.edmm_enable to false.",
    ),
    "memory fault with no faulting address|Host injected malicious signal 2": (
        "The program had a page fault, and the enclave was not told its address.",
        "Set sgx.use_exinfo = true.",
    ),
    "'sgx.enable_stats = true' is specified in non-debug mode": (
        "This is a release build of Gramine, which refuses to keep statistics.",
        "Set sgx.enable_stats to false, or use a debugoptimized build.",
    ),
    "Too large 'sgx.insecure__rpc_thread_num'": (
        "Gramine allows no more than 256 responders.",
        "Lower sgx.insecure__rpc_thread_num, or --set responders.",
    ),
    "Hash of trusted file '(.*)' does not match": (
        r"\1 has changed since the manifest was rendered.",
        "Render it again, or give its template. A file that changes cannot be in "
        "sgx.trusted_files.",
    ),
    r"error while loading shared libraries: ([^:\s]+)": (
        r"The program cannot load \1 under Gramine.",
        "Add it to fs.mounts and sgx.trusted_files, and its folder to loader.env.LD_LIBRARY_PATH.",
    ),
    r"libos_init\(\) failed in init_(?:elf_objects|exec_handle)": (
        "Gramine cannot load the program.",
        "Check libos.entrypoint, and that it and its loader are in fs.mounts and "
        "sgx.trusted_files.",
    ),
    "Too many open files": ("The program ran out of descriptors.", "Raise sys.fds.limit."),
    "Function not implemented": (
        "The program needs a syscall that Gramine lacks.",
        "See which with --key loader.log_level=warning --show-output.",
    ),
}
SGX_FAILURES = {
    **FAILURES,
    r"Cannot allocate memory|MemoryError|std::bad_alloc|[Oo]ut of memory": (
        "The program ran out of memory, most likely the enclave's.",
        _SIZE,
    ),
    "was killed by SIGKILL": (
        "The enclave was killed, perhaps because it does not fit in memory and swap.",
        "Lower sgx.enclave_size, or set sgx.edmm_enable and sgx.use_exinfo.",
    ),
}
