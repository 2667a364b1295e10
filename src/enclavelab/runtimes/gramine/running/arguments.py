"""Arguments that hold a secret, kept out of the manifest, which stays in the cache.

Gramine reads them from a file in the run's own folder, which is deleted after the run. Its command
line would need no file, but cannot give the program its own name as argv[0].
"""

import os
from pathlib import Path

from enclavelab.runtimes.gramine.running.document import Document, allow, get, put

_FILE = "arguments"


def take_out(document: Document) -> list[str]:
    """Change `document` to read its arguments from the file. Returns what to fill that with."""
    if argv := list(get(document, "loader.argv", [])):
        put(document, "loader.argv", None)
        put(document, "loader.argv_src_file", uri := f"file:{_FILE}")
        allow(document, uri)
    return argv


def fill(folder: Path, argv: list[str]) -> None:
    if argv:
        (folder / _FILE).write_bytes(b"".join(os.fsencode(word) + b"\0" for word in argv))
