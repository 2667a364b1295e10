"""The script that builds an Occlum instance with the user's own keys, and never over its data.

Without --sign-key, Occlum signs with a key that is in its repository, and derives the key of all
written files from that signer. An image key replaces the derived one, and is safe only if it
arrives after attestation: --buildin-image-key would store it where the host reads it.

The key server is Occlum's gRPC RA-TLS server, and gives the image key only to that build of the
enclave. Both sides need DCAP and a PCCS, and the script needs `jq`.
"""

import json
import shlex
from collections.abc import Sequence

from enclavelab.runtimes.occlum.bom import GLIBC

KEY_SERVER = "localhost:50051"
_TOOLCHAINS = "/opt/occlum/toolchains"

_START = """\
#!/bin/sh
# Builds the Occlum instance, signed with your own key. Run it in its own folder.
set -eu
fail() {{ echo "$0: $*" >&2; exit 2; }}
usage="usage: sh $0 {usage}"
sign_key= image_key= key_server={key_server}
while [ $# -gt 0 ]; do
    [ $# -gt 1 ] || fail "$usage"
    case $1 in
        --sign-key) sign_key=$(realpath -e -- "$2") ;;
{options}        *) fail "$usage" ;;
    esac
    shift 2
done
[ -s "$sign_key" ]{needs} || fail "$usage"

# 'occlum build' erases all that the program has written, so no instance is built twice.
for folder in {folders}; do
    [ ! -e "$folder" ] || fail "$folder exists, and a build would erase its data. Move it away."
done
export SGX_MODE=HW
build() {{
    (cd "$1" && shift && occlum build --sign-key "$sign_key" "$@")
    [ "$(cat "$1/.sgx_mode")" = HW ] || fail "Occlum did not build $1 for SGX hardware."
}}
"""
_KEY_OPTIONS = """\
        --image-key) image_key=$(realpath -e -- "$2") ;;
        --key-server) key_server=$2 ;;
"""
_BEFORE_THE_PROGRAM = """
# The key server. Its first build only tells what your key signs as.
occlum new {keys}
chmod 700 {keys}
jq {limits} \\
    {keys}/Occlum.json > {keys}/changed.json
mv {keys}/changed.json {keys}/Occlum.json
build {keys}
signer=$(cd {keys} && occlum print mrsigner)
"""
_TRUST_THE_SERVER = """\
# It asks only a server that you signed, and that cannot be debugged.
jq -n --arg signer "$signer" --arg server "$key_server" --argjson rule {rule} \\
    '{{kms_server: $server, kms_keys: [], ra_config: ($rule | .sgx_mrs[0].mr_signer = $signer)}}' \\
    > {instance}/init_ra_conf.json
build {instance} --image-key "$image_key"
enclave=$(cd {instance} && occlum print mrenclave)

# The server gives the key to this very enclave, and to no other.
jq -n --arg signer "$signer" --arg enclave "$enclave" --argjson rule {their_rule} \\
    '$rule | .sgx_mrs[0] += {{mr_signer: $signer, mr_enclave: $enclave}}' \\
    > {keys}/image/dynamic_config.json
base64 -w 0 "$image_key" | jq -R '{{image_key: .}}' > {keys}/image/secret_config.json
copy_bom --file {listing} --root {keys}/image
build {keys} --force
"""
# Those that Occlum's own demonstration gives the server.
_SERVER_LIMITS = '.resource_limits.user_space_size = "500MB" | .metadata.debuggable = false'

KEY_SERVER_BOM = f"""\
# Occlum's own key server, for copy_bom.
targets:
  - target: "/bin"
    copy:
      - files:
          - "{_TOOLCHAINS}/grpc_ratls/glibc/server"
  - target: "{GLIBC}/lib"
    copy:
      - files:
          - "{GLIBC}/lib/libnss_files.so.2"
          - "{_TOOLCHAINS}/grpc_ratls/glibc/libgrpc_ratls_server.so"
          - "{_TOOLCHAINS}/dcap_lib/glibc/libocclum_dcap.so.0.1.0"
"""


def build_script(
    instance: str,
    filling: Sequence[Sequence[str]],
    key_server: tuple[str, str] | None,
    debug: bool,
) -> str:
    """`filling` are the commands that fill the new instance.

    `key_server` names that server's instance and its list of files, if the image is encrypted.
    """
    instance = shlex.quote(instance)
    keys, listing = map(shlex.quote, key_server) if key_server else ("", "")
    text = _START.format(
        usage="--sign-key FILE" + " --image-key FILE [--key-server HOST:PORT]" * bool(keys),
        key_server=KEY_SERVER,
        options=_KEY_OPTIONS if keys else "",
        needs=' && [ -s "$image_key" ]' if keys else "",
        folders=f"{instance} {keys}".strip(),
    )
    if keys:
        text += _BEFORE_THE_PROGRAM.format(keys=keys, limits=shlex.quote(_SERVER_LIMITS))
    text += f"\nocclum new {instance}{' --init-ra grpc_ratls' * bool(keys)}\n"
    text += f"chmod 700 {instance} # its image/ holds plain copies of the program's files\n"
    text += "".join(f"{shlex.join(command)}\n" for command in filling)
    if not keys:
        return f"{text}build {instance}\n"
    return text + _TRUST_THE_SERVER.format(
        instance=instance,
        keys=keys,
        listing=listing,
        rule=_rule(by_enclave=False, debuggable=False),
        their_rule=_rule(by_enclave=True, debuggable=debug),
    )


def _rule(by_enclave: bool, debuggable: bool) -> str:
    """What one side demands of the other's quote. A check that is not "on" is left out."""
    numbers = ("isv_prod_id", "isv_svn", "config_svn")
    checks = {
        "verify_mr_enclave": "on" if by_enclave else "off",
        "verify_mr_signer": "on",
        "verify_enclave_debuggable": "on",
        **{f"verify_{name}": "off" for name in numbers},
    }
    peer = {"mr_enclave": "", "mr_signer": "", "debuggable": debuggable}
    return shlex.quote(json.dumps(checks | {"sgx_mrs": [peer | dict.fromkeys(numbers, 0)]}))
