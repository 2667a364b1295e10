"""Recognising a private key by what its file holds, and other secrets by where they are."""

import re

from enclavelab.jobs.root import HOST, Root

_MOST_BYTES = 256 << 10
"""Read from each file. A key may follow a chain of certificates."""
# The first line alone is in every library that reads keys, so the key's own text must follow.
# In JSON, such as a cloud account's key, the ends of lines are escaped.
_END = rb"(?:\s|\\[rn])+"
_ARMOURED = re.compile(
    rb"PRIVATE KEY(?: BLOCK)?-----%b(?:[\w-]+: [^\n\\]*+%b)*[A-Za-z0-9+/]{40}" % (_END, _END)
)
_LENGTH = rb"(?:[\x00-\x7f]|\x81.|\x82..|\x83...|\x80)"
_BINARY = re.compile(
    rb"\x30%b(?:%b)|\xfe\xed\xfe\xed\0{3}[\x01\x02].{4}\0{3}\x01|\xce{4}\0{3}\x02"
    % (
        _LENGTH,
        b"|".join(
            [
                rb"\x02\x01[\x00\x01]\x30.\x06",  # PKCS #8: a version and an algorithm
                rb"\x02\x01\0\x02[\x41\x81\x82]",  # PKCS #1: a version and a modulus
                rb"\x02\x01\x01\x04[\x1c\x20\x30\x42]",  # SEC 1: a version and a scalar
                rb"\x30.{1,2}\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x05\x0d",  # PKCS #8, by password
                rb"\x02\x01\x03\x30%b\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07" % _LENGTH,  # #12
            ]
        ),
    ),
    re.DOTALL,
)
"""DER, and then Java's two kinds of key store."""
_OTHER_TEXT = re.compile(rb"PuTTY-User-Key-File-\d: |(?:#.*\n)*AGE-SECRET-KEY-1\w{58}")
_CODE = (b"\x7fELF", b"!<arch>")
# Where Docker, Podman and Kubernetes put a container's secrets.
_SECRET_FOLDERS = ("/run/secrets/", "/var/run/secrets/")


def is_secret_file(path: str, root: Root = HOST) -> bool:
    return (path.startswith(_SECRET_FOLDERS) and root.isfile(path)) or holds_private_key(path, root)


def holds_private_key(path: str, root: Root = HOST) -> bool:
    """Whether this is a key in PEM, DER, PKCS #12, OpenSSH, OpenPGP, PuTTY, age or Java's form.

    False for what is not a readable file, and for compiled code, whose keys are for self-tests.
    """
    try:
        with root.open(path) as file:
            start = file.read(_MOST_BYTES)
    except OSError:
        return False
    if start.startswith(_CODE) or path.endswith(".pyc"):
        return False
    return bool(_BINARY.match(start) or _OTHER_TEXT.match(start) or _ARMOURED.search(start))
