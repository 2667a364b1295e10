"""OpenSSL's own command, decrypting a file that it holds whole in memory. That is less work than
the paper's program did. It was tested with version 3.0, from Debian's `openssl`.

The whole run is timed, and the output must be the seeded text that was encrypted. SGXGauge wrote
its own program on the library, which also processes the text and encrypts it again. So this has the
paper's library and file size, but less than the paper's work.
"""

import hashlib
import random
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from enclavelab.core.errors import JobFailed
from enclavelab.core.units import KIB, MIB
from enclavelab.jobs import Outcome
from enclavelab.research.suite.kernels import kernel_arguments
from enclavelab.research.suite.originals.original import (
    RUN_IT,
    Original,
    batch_job,
    with_figures,
    wrong_answer,
)
from enclavelab.research.suite.originals.versions import stated
from enclavelab.research.suite.workload import Case, CaseRequest
from enclavelab.results.measurement import Sample

_PROCESS_BYTES = 6 * MIB  # Resident in OpenSSL 3.0 with nothing to read.
_LEAST_BYTES = 64 * KIB
_CIPHER = ("-aes-128-ctr", "-K", bytes(range(16)).hex(), "-iv", bytes(16).hex())
_BYTES_PER_SECOND = 500e6


def _plain(size: int, seed: int) -> Iterator[bytes]:
    source = random.Random(seed)
    return (source.randbytes(min(MIB, size - start)) for start in range(0, size, MIB))


def _case(path: str, kernel: Case, request: CaseRequest) -> Case:
    size = max(request.footprint_bytes - _PROCESS_BYTES, _LEAST_BYTES)
    if request.paper:
        size = int(kernel_arguments(kernel.job.target.command)["bytes"])
    source, result = request.scratch / "encrypted", request.scratch / "decrypted"
    expected = hashlib.sha256()

    def prepare() -> None:
        if not source.exists():
            with result.open("wb") as file:
                for piece in _plain(size, request.seed):
                    file.write(piece)
                    expected.update(piece)
            command = [path, "enc", *_CIPHER, "-in", str(result), "-out", str(source)]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            if done.returncode:
                raise JobFailed("OpenSSL could not encrypt the input.", RUN_IT, done.stderr)
        result.unlink(missing_ok=True)

    def read(sample: Sample, outcome: Outcome) -> Sample:
        with suppress(FileNotFoundError), result.open("rb") as file:
            if hashlib.file_digest(file, "sha256").digest() == expected.digest():
                return with_figures(sample, {}, size)
        raise wrong_answer("OpenSSL", "its output is not what was encrypted", outcome)

    command = [path, "enc", "-d", *_CIPHER, "-bufsize", size, "-in", source, "-out", result]
    return replace(
        kernel,
        job=batch_job(command, request),
        footprint_bytes=size + _PROCESS_BYTES,
        disk_bytes=2 * size,
        expected_seconds=size / _BYTES_PER_SECOND,
        prepare=prepare,
        read=read,
    )


def _version(path: str) -> str | None:
    """A fork, such as LibreSSL, keeps its own name after ours."""
    text = stated(r"^(\w+SSL \S+)", path, "version")
    return text and text.removeprefix("OpenSSL ")


ORIGINAL = Original("OpenSSL", ("gauge/openssl",), "openssl", _version, _case)
