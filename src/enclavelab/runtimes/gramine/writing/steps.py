"""The commands that take a template to a running program. Each may be run again."""

from collections.abc import Iterator

from enclavelab.core.secrets import redact_command
from enclavelab.results.configuration import Step
from enclavelab.runtimes.configuring.request import Request
from enclavelab.runtimes.gramine.data.plan import Plan
from enclavelab.runtimes.gramine.writing.program import Program
from enclavelab.runtimes.gramine.writing.provisioning import certificate_command

_SIGNING_KEY = (
    'test -e "${XDG_CONFIG_HOME:-$HOME/.config}/gramine/enclave-key.pem" || '
    "gramine-sgx-gen-private-key"
)


def next_commands(
    request: Request, program: Program, plan: Plan | None, no_sgx: bool, is_fixed: bool
) -> list[list[str]]:
    """`is_fixed` says that the template serves only one of the two loaders."""
    name, manifest = request.name, f"{request.name}.manifest"
    commands = [["enclavelab", "encrypt", name]] if plan else []
    if plan and plan.has_key and not no_sgx:
        commands.append(certificate_command(name, request.env))
    flags = [f"-Ddirect={int(no_sgx)}"] if plan and not is_fixed else []
    commands.append(["gramine-manifest", *flags, f"{manifest}.template", manifest])
    if not no_sgx:
        commands.append(["sh", "-c", _SIGNING_KEY])
        commands.append(["gramine-sgx-sign", "--manifest", manifest, "--output", f"{manifest}.sgx"])
    arguments = redact_command(program.argv)[1:] if "argv" in request.insecure else []
    return [*commands, ["gramine-direct" if no_sgx else "gramine-sgx", name, *arguments]]


def other_steps(name: str, plan: Plan | None, no_sgx: bool) -> Iterator[Step]:
    if plan and plan.has_key and not no_sgx:
        yield Step(
            when="Before gramine-sgx, on the machine that holds the key. If that is another one, "
            "also keep 'ssh -N -R 4433:127.0.0.1:4433 HOST' running there",
            commands=[["sh", f"{name}.key-server.sh"]],
        )
    if plan and (plan.has_key or no_sgx):
        yield Step(
            when="To get the data back as plain files, in a new folder",
            commands=[["enclavelab", "decrypt", name]],
        )
