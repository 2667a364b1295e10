"""What may go into the public files and printed steps of Occlum, SCONE, SGX-LKL and the SDK."""

import os
import re
import shlex
from dataclasses import replace

from enclavelab.core.errors import BadInput
from enclavelab.core.locales import locale_variables
from enclavelab.core.secret_rules import MASK, is_secret
from enclavelab.core.secrets import redact_command, redact_text, secret_positions
from enclavelab.processes.inherited import inherited_environment
from enclavelab.profiles import RecordedRun
from enclavelab.runtimes.configuring.image import image_of
from enclavelab.runtimes.configuring.private_keys import is_secret_file
from enclavelab.runtimes.configuring.request import Request

LOST = "\ufffd"
"""What a profile has in place of bytes that are not UTF-8."""
DEBUG = "INSECURE, on request: the host can read the enclave's memory."
NO_DEBUG = "The host cannot read the enclave's memory."


def recorded_variables(run: RecordedRun) -> dict[str, tuple[str, str]]:
    """Those that chose the recording's locale and time zone, each with its reason."""
    values, reason = run.locale_variables, "As in the recording."
    if values is None:
        now = locale_variables(inherited_environment())
        values = {name: value for name, value in now.items() if name in run.environment_names}
        reason = "As it is now. The recording had it too, but is too old to hold its value."
    return {name: (value, reason) for name, value in values.items()}


def with_variables(request: Request) -> tuple[Request, list[str]]:
    """With the recording's locale and time zone, and with secrets left to the host; and notes."""
    recorded = recorded_variables(request.profiles[0].run)
    env = {name: text for name, (text, _) in recorded.items() if name not in request.pass_env}
    env |= request.env
    secret = [n for n, text in env.items() if is_secret(n, text) or redact_text(text) != text]
    env = {name: text for name, text in env.items() if name not in secret}
    for name in (*env, *request.pass_env):
        if re.search("[\ud800-\udfff]", name + env.get(name, "")):
            raise BadInput(
                f"The variable {name!a} is not UTF-8, so these files cannot hold it.",
                "Use UTF-8 text, or leave a value to the host with --pass-env.",
            )
    secret += request.private_env
    notes = [
        f"{name} may hold a secret, so its value is in no file. Export it before the start. The "
        "host then sees it."
        for name in secret
    ]
    return replace(request, env=env, pass_env=[*request.pass_env, *secret]), notes


def masked_command(request: Request) -> tuple[list[str], list[str]]:
    """The recorded command with its secrets masked, and notes."""
    run = request.profiles[0].run
    for word in (run.executable, run.cwd, *run.command):
        is_exact = run.command_is_utf8 if word in run.command else os.path.lexists(word)
        if LOST in word and not is_exact:
            raise BadInput(
                f"The command or its folder is not UTF-8, and was recorded as {word!r}.",
                "Record with UTF-8 text in its place.",
            )
    words = redact_command(run.command)
    note = f"Put the secret in place of {MASK} in the last step. The host sees every argument."
    return words, [note] if secret_positions(run.command) else []


def private_key_notes(request: Request, remedy: str) -> list[str]:
    """For a runtime whose files only its own tools can protect."""
    keys = filter(is_secret_file, image_of(request.profiles).files)
    return [
        f"{path} holds a private key or a secret, which the host can read. {remedy}"
        for path in keys
    ]


def signing_key(request: Request) -> tuple[str, list[str]]:
    """A name for the user's own key, and the step that makes one unless it is there."""
    name = f"{request.name}.sign-key.pem"
    # SGX demands this size and exponent.
    return name, unless_there(name, f"openssl genrsa -3 -out {shlex.quote(name)} 3072")


def unless_there(name: str, command: str) -> list[str]:
    """A step that makes a key for its owner alone, and never replaces one."""
    return ["sh", "-c", f"umask 077; test -e {shlex.quote(name)} || {command}"]
