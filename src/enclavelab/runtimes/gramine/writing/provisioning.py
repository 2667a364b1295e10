"""Getting the user's key into an attested enclave, with Gramine's secret provisioning.

The server gives the key only to the enclave that NAME.sig describes, and not to a debug enclave.

Attestation needs SGX, so it has never been run. Without SGX, a test signs the manifest with Gramine
1.9's signer, the library gets as far as connecting, and a key that arrives by the library's route
opens the files. The server's source compiles, but has not been linked with the DCAP libraries.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from enclavelab.core.errors import BadInput
from enclavelab.results.configuration import ConfigurationFile, Step
from enclavelab.runtimes.gramine.data.plan import Store
from enclavelab.runtimes.gramine.writing.template import Item, KeyEntry

KEY_NAME = "data"
_SERVERS = "SECRET_PROVISION_SERVERS"
_PORT = 4433
_DEFAULT_SERVER = f"127.0.0.1:{_PORT}"
_CERTIFICATE = "/gramine/key-server.crt"
LIBRARY = "libsecret_prov_attest.so"
# Gramine has the server as a library only. Given no callback, it checks the RA_TLS_ variables.
_SERVER_SCRIPT = """\
#!/bin/sh
# Gives @NAME@.data-key to the enclave that @NAME@.sig describes, and to no other. Run it on a
# machine that you trust, with Gramine and Intel's DCAP libraries. Start it again after signing.
# It listens on every address of this machine, at the port that you give it, or else at 4433.
set -eu
cd "$(dirname "$0")"
fail() { printf '%s\\n' "Cannot start the key server: $1" "$2" >&2; exit 2; }
has() { command -v "$1" >/dev/null; }
for file in @NAME@.data-key @NAME@.key-server.crt @NAME@.key-server.key @NAME@.sig; do
    [ -s "./$file" ] || fail "there is no $file." "First run the earlier steps of configure."
done
has cc || fail "there is no C compiler." "On Debian or Ubuntu, install gcc and libc6-dev."
has pkg-config || fail "pkg-config is missing." "On Debian or Ubuntu, install pkg-config."
has gramine-sgx-sigstruct-view && pkg-config --exists secret_prov_gramine ||
    fail "Gramine's SGX tools or its secret_prov library cannot be found." \\
        "Install a Gramine that has SGX. If you built it, set PATH and PKG_CONFIG_PATH for it."
cc -x c - -o ./@NAME@.key-server $(pkg-config --cflags --libs secret_prov_gramine) \\
    -Wl,--enable-new-dtags,--no-as-needed -lsgx_urts -lsecret_prov_verify_dcap -pthread <<'END' ||
#include <stdint.h>
#include <stdio.h>
#include <secret_prov.h>

int main(int argc, char** argv) {
    uint8_t key[16];
    if (argc != 4 || fread(key, sizeof key, 1, stdin) != 1)
        return 2;
    return secret_provision_start_server(key, sizeof key, argv[1], argv[2], argv[3], NULL, NULL);
}
END
    fail "it did not build, for the reason above. It needs the DCAP libraries." \\
        "Install Gramine's package gramine-ratls-dcap, and Intel's libsgx-urts."
signed=$(gramine-sgx-sigstruct-view --output-format toml ./@NAME@.sig)
field() { echo "$signed" | sed -n "s/^$1 = //p" | tr -d '"'; }
RA_TLS_MRENCLAVE=$(field mr_enclave) RA_TLS_MRSIGNER=$(field mr_signer) \\
    RA_TLS_ISV_PROD_ID=$(field isv_prod_id) RA_TLS_ISV_SVN=$(field isv_svn) \\
    exec ./@NAME@.key-server "${1:-4433}" @NAME@.key-server.crt @NAME@.key-server.key \\
    < @NAME@.data-key
"""


class KeyServer(NamedTuple):
    """Where the enclave looks first."""

    host: str
    port: int

    @property
    def is_local(self) -> bool:
        """Whether that is its own machine, where a tunnel must then end."""
        return self.host == "localhost" or self.host.startswith("127.")


def key_server(variables: Mapping[str, str]) -> KeyServer:
    given = variables.get(_SERVERS, _DEFAULT_SERVER)
    found = re.match(r"([\w.-]+):(\d{1,5})($|[,; ])", given, re.ASCII)
    if not (found and 0 < int(found[2]) < 1 << 16):
        raise BadInput(
            f"{_SERVERS} cannot be {given!r}.",
            "Give a name or an IPv4 address, and a port, as in keys.example.org:4433.",
        )
    return KeyServer(found[1], int(found[2]))


def with_provisioning(environment: list[KeyEntry], direct: bool | None) -> list[KeyEntry]:
    """The entries of loader.env, and after them those that fetch the key under SGX."""
    when = "not no_sgx" if direct is None else ""
    theirs = {entry.key.removeprefix("loader.env."): entry for entry in environment}
    preloaded, entries = LIBRARY, list(environment)
    if own := theirs.pop("LD_PRELOAD", None):
        preloaded += f":{own.value}"
        entries.remove(own)
        entries += [replace(own, when="no_sgx")] if when else []
    values = {
        "LD_PRELOAD": (preloaded, "Gramine's library that fetches your key."),
        "SECRET_PROVISION_CONSTRUCTOR": ("1", "Fetches the key before the program starts."),
        "SECRET_PROVISION_SET_KEY": (KEY_NAME, "The name by which the mounts refer to the key."),
        "SECRET_PROVISION_CA_CHAIN_PATH": (
            _CERTIFICATE,
            "Only the server with this certificate is trusted.",
        ),
        _SERVERS: (_DEFAULT_SERVER, "The address of your key server, or of a tunnel to it."),
    }
    entries += (
        KeyEntry(f"loader.env.{name}", value, reason, when=when)
        for name, (value, reason) in values.items()
        if name not in theirs
    )
    reason = "The key server gives the key only to an enclave that proves what it is."
    return [*entries, KeyEntry("sgx.remote_attestation", "dcap", reason, when=when)]


def certificate_items(store: Store, direct: bool | None) -> tuple[Item, Item]:
    """Its mount, and its place among the trusted files."""
    uri, reason = f"file:{store.file('key-server.crt')}", "The key server's certificate."
    when = "not no_sgx" if direct is None else ""
    return Item({"path": _CERTIFICATE, "uri": uri}, reason, when), Item(uri, reason, when)


def certificate_command(name: str, variables: Mapping[str, str]) -> list[str]:
    """Gramine compares the certificate's name with the address that it connects to."""
    host = key_server(variables).host
    make = (
        'test -e "$0.crt" || openssl req -x509 -newkey rsa:3072 -nodes -days 3650 -subj "/CN=$1" '
        '-keyout "$0.key" -out "$0.crt"'
    )
    return ["sh", "-c", make, f"{name}.key-server", host]


def server_step(name: str, server: KeyServer) -> Step:
    port = [] if server.is_local or server.port == _PORT else [str(server.port)]
    where = "" if server.is_local else f". The enclave will look for it at {server.host}"
    return Step(
        when=f"Then start the key server here, and leave it running{where}",
        commands=[["sh", f"{name}.key-server.sh", *port]],
    )


def tunnel_step(server: KeyServer, end: str = "", prepare: str = "") -> Step:
    """`end` is where it listens on the host, if not at `server`. `prepare` is run there first."""
    route = f"{end or f'{server.host}:{server.port}'}:127.0.0.1:{_PORT}"
    forward = ["ssh", "-N", "-o", "ExitOnForwardFailure=yes", "-R", route, "HOST"]
    return Step(
        when="In a second terminal, keep a tunnel open to HOST, the machine with SGX",
        commands=[["ssh", "HOST", prepare], forward] if prepare else [forward],
    )


def server_script(name: str) -> ConfigurationFile:
    text = _SERVER_SCRIPT.replace("@NAME@", name)
    return ConfigurationFile(name=f"{name}.key-server.sh", text=text)
