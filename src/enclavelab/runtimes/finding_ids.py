"""The ids of the findings of a verdict and of a review. The reference prints these words."""

from enum import StrEnum


class VerdictId(StrEnum):
    """These decide whether a program will run.

    A refusal or a known program can also decide that, and then gives the finding its own id.
    """

    SHARED_MEMORY = "shared-memory"
    """A process forks with memory mapped shared and writable, or two processes map one file and one
    of them writes. Enclaves share no memory, so this breaks the program with no error. Use threads
    or pipes."""
    SHARED_FILE = "shared-file"
    """Processes share a file's position, size or cache, which Gramine does not keep in step. This
    breaks the program. Give each file one writer."""
    UNSUPPORTED_SYSCALL = "unsupported-syscall"
    """The runtime lacks a system call that worked natively. The fix names an alternative for each.
    Calls that programs do without, such as `prctl` and `getrusage`, are left out."""
    LARGE_RESERVATION = "large-reservation"
    """The program reserves so much memory that no enclave of that size would start in useful time.
    Have it reserve less."""
    LARGE_OCALL = "large-ocall"
    """In an SDK port, one read or write moves about 8 MiB or more, which overflows the host's
    stack. Move the data in pieces of at most 1 MiB."""
    C_LIBRARY = "c-library"
    """An image has a newer C library than Gramine's, or one that Gramine lacks. Build it on another
    base image."""
    NEW_ERRORS = "new-errors"
    """In `check`, the job succeeds but prints errors that it does not print natively. Read them,
    since it may have left out a step."""
    OUTPUT_DIFFERS = "output-differs"
    """In `check`, a batch job succeeds, but its output is not that of a native run. Compare the
    two."""
    MANIFEST_REFUSED = "manifest-refused"
    """In `check`, `gramine-manifest` refuses the manifest. Correct what it names."""
    FAILED = "failed"
    """In `check`, the job fails and no refusal can be blamed. Read its last output."""


class ReviewId(StrEnum):
    """`configure --check` reports these about a configuration file, each with its key and line.

    Those from `enclave-size` on need a profile or a job. The review then also gives the findings of
    a verdict, which have no key, and as notes those of a prediction that one of the file's keys
    bears on. Of those, `edmm-churn` is a warning if the program would be faster without EDMM.
    """

    BAD_VALUE = "bad-value"
    """A value has the wrong type or is not allowed. Examples are a size such as `"512MB"`, an
    enclave whose size is no power of two, thread slots outside 1 to 4096, over 256 RPC threads, and
    an empty `loader.argv`. So are a relative mount path, a URI of the wrong kind, a trusted folder
    without its last `/`, a key or hash of the wrong length, a mocked call that Gramine does not
    know, and a `fs.start_dir` that is no folder."""
    UNKNOWN_KEY = "unknown-key"
    """The runtime has no such key. The fix names the nearest one. Occlum ignores unknown keys, so
    there it is a warning."""
    MISSING_KEY = "missing-key"
    """A key that the runtime requires is not there."""
    OLD_KEY = "old-key"
    """Only older releases take this name or form, such as `sgx.thread_num`, tables of mounts and
    files, protected files, or 0 and 1 for booleans. Gramine 1.9 refuses it, but `predict
    --manifest` still prices it."""
    CONFLICT = "conflict"
    """Values cannot work together. Examples are one RPC thread, one thread slot, over 1024 slots
    with RPC threads, preheating with EDMM, two sources of arguments, a `key_name` on a mount that
    is not encrypted, and a heap or stack that fills the enclave or Occlum's user space."""
    ABSENT_FILE = "absent-file"
    """A mount, a trusted file, or a file of arguments or variables is not there."""
    ENTRYPOINT = "entrypoint"
    """The program, or a script's interpreter, is not mounted, not listed, not executable, or
    differs from its listed hash. With a profile or a job, it is also reported if the manifest
    starts another program, unless one of the two may start the other."""
    NO_LIBC = "no-libc"
    """The loader or the C library is not on the library path, or is not listed."""
    NO_LIBRARY = "no-library"
    """Another library that the program links to is not on the library path, or is not listed."""
    DEBUG_BUILD = "debug-build"
    """`sgx.enable_stats` or `sgx.profile.enable` is set, which packaged builds of Gramine refuse.
    With `sgx.debug` it is only a warning, since you may have a debug build."""
    NO_EDMM = "no-edmm"
    """EDMM is turned on, and the platform lacks it."""
    NO_EXINFO = "no-exinfo"
    """EDMM is on without `sgx.use_exinfo`, so touching a `MAP_NORESERVE` page ends the program. It
    is an error if a profile shows such a mapping, and otherwise a warning."""
    PREHEAT = "preheat"
    """The enclave preheats more memory than the EPC holds."""
    HOST_MEMORY = "host-memory"
    """The enclaves that are alive at once need more than the target's EPC, RAM and swap. With
    `--memory` it is an error. Without, it is a warning, against the RAM of the machine that
    recorded."""
    INSECURE = "insecure"
    """A key gives up protection, as do debug enclaves, allowed files, unchecked pointers, verbose
    logs and the `insecure__` keys."""
    RELEASE = "release"
    """The file is an `Occlum.yaml`, which only one release of Occlum reads."""
    ENCLAVE_SIZE = "enclave-size"
    """The enclave is smaller than the most memory that the program mapped, with its reservations
    and alignment, plus the runtime's own. It names the largest mapping."""
    MALLOC_ARENAS = "malloc-arenas"
    """The program would fit in the enclave but for the 64 MiB that glibc reserves for each thread.
    It is an error."""
    THREAD_SLOTS = "thread-slots"
    """There are too few slots for the recorded threads and Gramine's 3 helpers, which is an error.
    Fewer than 2 to spare is a warning, unless the program is one thread in one process."""
    RPC_THREADS = "rpc-threads"
    """There are so few RPC threads that blocked calls can hold them all. It is a warning."""
    STACK = "stack"
    """The stack is smaller than the main thread used. Other threads' stacks are not checked."""
    DESCRIPTORS = "descriptors"
    """The limit on descriptors is below what the program used. It is only a warning if the program
    may raise the limit itself."""
    SUBPROCESSES = "subprocesses"
    """The program forks, and the manifest forbids that. It is a warning."""
    ARGUMENTS = "arguments"
    """The arguments that the manifest or its start script fixes are not the job's, which is a
    warning. The values of secrets are not compared, nor what a fix for a known program adds, nor
    arguments that come from the command line or a file."""
    UNCOVERED_FILES = "uncovered-files"
    """The program opened or ran files that no mount and list covers, which is an error. Gramine
    compares paths as text, so listing `/usr/bin/sh` does not cover `/bin/sh`."""
    UNCOVERED_SYSTEM_FILES = "uncovered-system-files"
    """The program read files such as those of `/etc`, which no mount and list covers. It may do
    without them, so this is a warning."""
    WRITTEN_TRUSTED = "written-trusted"
    """The program writes to a trusted file, which can only be read. It is an error."""
    HIDDEN_BY_TMPFS = "hidden-by-tmpfs"
    """A tmpfs mount, which starts empty, hides files that the program expects. It is a warning."""
    LOST_LOCALE = "lost-locale"
    """The recording's `LANG`, `LC_*` or `TZ` is not set, or nothing leads Gramine's C library to
    the files that it used (`LOCPATH`, `GCONV_PATH`, `TZDIR`). The program would use ASCII and UTC.
    `/etc/localtime` and `locale-archive` are not checked."""
    BRK = "brk"
    """The program's `brk` heap outgrew its limit, so `malloc` falls back to `mmap`. It is a
    note."""
    OVERSIZED = "oversized"
    """The enclave is much larger than the program needs, which slows its start. It is a note."""
    EPC_SIZE = "epc-size"
    """The enclave is larger than the EPC, though the memory in use fits. That only slows its start,
    so it is a note."""
    EPC_PAGING = "epc-paging"
    """The memory in use does not fit in the EPC, so the program will page. It is a note."""
