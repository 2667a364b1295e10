"""A cluster's own certificate authority, and what it signs for schedulers, nodes and clients."""

import os
import secrets
import ssl
import tempfile
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from enclavelab.core.cache import cache_folder, make_cache_folder
from enclavelab.core.errors import BadInput
from enclavelab.core.files import cannot_write

AUTHORITY = "authority.pem"
_CONNECTS, _LISTENS = ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.SERVER_AUTH
_DASK_ROLES = {"scheduler": "scheduler", "node": "worker", "client": "client"}
_CLOCK_SLACK = timedelta(days=1)
_MOST_DAYS = 36500


def make_certificates(folder: Path, days: int = 365) -> list[Path]:
    """Write a new set, and never over a file. The authority's key is not kept, so none can join."""
    if not 1 <= days <= _MOST_DAYS:
        raise BadInput(f"--days cannot be {days}.", f"Give 1 to {_MOST_DAYS}.")
    files = {folder / name: content for name, content in _new_set(days).items()}
    for path in files:
        if os.path.lexists(path):
            raise BadInput(f"{path} exists, and is never overwritten.", "Name another folder.")
    written: list[Path] = []
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        for path, content in files.items():
            mode = 0o600 if path.suffix == ".key" else 0o644
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
                written.append(path)
                file.write(content)
    except OSError as error:
        for path in written:
            path.unlink()
        raise cannot_write(folder / AUTHORITY, error) from error
    return written


def own_certificates() -> Path:
    """This user's set for loopback, made on first use.

    Dask runs whatever reaches one of its ports, and every user of a machine can reach loopback.
    """
    folder = cache_folder() / "tls"
    try:
        make_cache_folder(folder.parent)
        if not os.path.lexists(folder):
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                make_certificates(made := Path(scratch, "tls"), _MOST_DAYS)
                with suppress(OSError):  # another process was first, and its set serves
                    made.rename(folder)
        statuses = {path: path.stat() for path in (folder.parent, folder)}
    except OSError as error:
        raise BadInput(
            f"Cannot keep certificates in {folder}: {error.strerror}.",
            "Set XDG_CACHE_HOME to a folder that you can write to, or add --tls FOLDER.",
        ) from error
    for path, status in statuses.items():
        if status.st_uid != os.geteuid() or status.st_mode & (0o077 if path == folder else 0o022):
            raise BadInput(
                f"{path} is open to other users, and the cluster's keys are kept there.",
                f"Make it yours alone (chmod 700), and delete {folder} to get new keys.",
            )
    return folder


def security_settings(folder: Path | None, holder: str) -> dict[str, Any]:
    """The arguments of Dask's `Security` for a scheduler, a node or a client."""
    fix = "Copy it from the folder that 'enclavelab certificates' made."
    if folder is None:
        folder = own_certificates()
        fix = f"Delete {folder}, and start the cluster again."
    paths = [folder.absolute() / name for name in (AUTHORITY, f"{holder}.pem", f"{holder}.key")]
    authority, certificate, key = paths
    for path in paths:
        if not (os.path.isfile(path) and os.access(path, os.R_OK)):
            raise BadInput(f"Cannot read {path}.", fix)
    try:
        ssl.create_default_context(cafile=authority).load_cert_chain(certificate, key, password="")
        expiry = x509.load_pem_x509_certificate(certificate.read_bytes()).not_valid_after_utc
    except (ssl.SSLError, ValueError) as error:
        raise BadInput(
            f"{AUTHORITY}, {holder}.pem or {holder}.key in {folder} is damaged or of another set.",
            fix,
        ) from error
    if expiry < datetime.now(UTC):
        raise BadInput(
            f"{certificate} expired on {expiry:%Y-%m-%d}.",
            "Make a new set with 'enclavelab certificates FOLDER'.",
        )
    role = _DASK_ROLES[holder]
    return {
        "require_encryption": True,
        "tls_ca_file": str(authority),
        f"tls_{role}_cert": str(certificate),
        f"tls_{role}_key": str(key),
    }


def _new_set(days: int) -> dict[str, bytes]:
    signer, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    issuer = _name(f"enclavelab cluster {secrets.token_hex(8)}")

    def signed(
        subject: x509.Name, key: ec.EllipticCurvePrivateKey, uses: list[x509.ObjectIdentifier]
    ) -> bytes:
        builder = (
            x509.CertificateBuilder()
            .subject_name(subject)
            .issuer_name(issuer)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - _CLOCK_SLACK)
            .not_valid_after(now + timedelta(days=days))
            .add_extension(x509.BasicConstraints(key is signer, None), critical=True)
        )
        if uses:
            builder = builder.add_extension(x509.ExtendedKeyUsage(uses), critical=False)
        return builder.sign(signer, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)

    files = {AUTHORITY: signed(issuer, signer, [])}
    for holder in _DASK_ROLES:
        uses = [_CONNECTS] if holder == "client" else [_CONNECTS, _LISTENS]
        key = ec.generate_private_key(ec.SECP256R1())
        files[f"{holder}.pem"] = signed(_name(f"enclavelab {holder}"), key, uses)
        files[f"{holder}.key"] = key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
    return files


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])
