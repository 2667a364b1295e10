"""From a manifest for an image to the files and steps that deploy it.

The Containerfile has been built with Buildah 1.28 and Gramine 1.9, for images laid out like Debian,
Alpine, distroless and scratch. Each served requests with `--target direct`, and each signed image
ran as far as opening the SGX device. Compose 5.5 and the schema of Kubernetes 1.37 accept their
files, and Gramine accepts what GSC's code merges. Nothing beyond that has been tried, and the
key relay has never run in a container.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from enclavelab.core.errors import BadInput
from enclavelab.core.secrets import redact_command, secrets_among
from enclavelab.core.units import first_few, format_size
from enclavelab.jobs.images import open_image
from enclavelab.jobs.root import ImageRoot, ImageUse
from enclavelab.results.configuration import Step
from enclavelab.runtimes.configuring.request import Draft, Request, files_of
from enclavelab.runtimes.gramine.deploying import containerfile, gsc, orchestration
from enclavelab.runtimes.gramine.deploying.service import Service, epc_bytes, mounts_of, sgx_values
from enclavelab.runtimes.gramine.deploying.tunnel import Tunnel
from enclavelab.runtimes.gramine.writing import guidance, provisioning
from enclavelab.runtimes.gramine.writing.protection import Protection
from enclavelab.runtimes.gramine.writing.template import KeyEntry

_ONLY_DIRECT = "To get the files that build and start a container, configure without --on."


def with_deployment(
    draft: Draft,
    request: Request,
    entries: Sequence[KeyEntry],
    protection: Protection,
    least_bytes: int,
) -> Draft:
    """`least_bytes` is what one enclave needs. A draft that is not for an image stays as it is."""
    run, root, name = request.profiles[0].run, request.root, request.name
    if not (run.image and isinstance(root, ImageRoot) and request.directory):
        return draft
    run.image.require_unchanged()  # The printed steps would read the new build.
    if protection.direct:  # Its manifest holds keys in clear, and must never be signed.
        return replace(draft, notes=[*draft.notes, _ONLY_DIRECT])
    image = open_image(run.image.reference, digest=run.image.digest)
    plan, values = protection.plan, sgx_values(entries)
    needed = epc_bytes(request, values, least_bytes)
    recorded = {each.run.port for each in request.profiles if each.run.port}
    server = provisioning.key_server(request.env) if protection.needs_key_server else None
    service = Service(
        name,
        run.image,
        min(needed, int(request.settings.values["epc_bytes"])),
        pinned=_pinned(run.image),
        ports=sorted({*recorded, *image.ports}),
        mounts=list(mounts_of(root, protection, run.cwd)),
        store=plan.store.folder if plan else None,
        passed=list(dict.fromkeys(request.pass_env)),
        attests=values.get("sgx.remote_attestation", "none") != "none",
        tunnel=Tunnel(server, plan.application) if plan and server and server.is_local else None,
    )
    certificates = [plan.store.file("key-server.crt")] if plan and plan.has_key else []
    copied = {path: os.path.basename(path) for path in certificates}
    program = protection.start.program
    arguments = redact_command(program.argv)[1:] if "argv" in request.insecure else []
    secret = _secret_variables(request, protection, image.env)
    overrides, lacks = gsc.overrides(entries, protection, root, secret)
    texts = {
        # For gramine-direct the user's key would be in the manifest, and so in a layer.
        "Containerfile": containerfile.containerfile(
            service, [*copied.values()], arguments, has_direct=not copied
        ),
        "Containerfile.dockerignore": containerfile.ignore_file(service, [*copied.values()]),
        "build.py": containerfile.build_script(service, program.supplied, copied),
        "compose.yaml": orchestration.compose(service),
        "kubernetes.yaml": orchestration.kubernetes(service),
        "gsc.manifest": overrides,
    }
    notes = [*_notes(service, needed, program.supplied)]
    if lacks:
        notes.append(
            f"{name}.gsc.manifest is only for Gramine Shielded Containers (GSC), another way to "
            "build the image. GSC lacks something that this program needs: the file says what."
        )
    return replace(
        draft,
        files=[*draft.files, *files_of({f"{name}.{end}": text for end, text in texts.items()})],
        notes=[*draft.notes, *notes],
        container_steps=list(_steps(service, request, server)),
    )


def _pinned(use: ImageUse) -> str | None:
    """A profile has the image's own digest, so the registry is asked for the one that it takes."""
    if not use.reference.startswith("docker://"):
        return None
    if "@" in use.reference:
        return use.reference.partition("@")[2]
    with suppress(BadInput):
        image = open_image(use.reference)
        return image.repo_digest if image.digest == use.digest else None
    return None


def _secret_variables(
    request: Request, protection: Protection, environment: Mapping[str, str]
) -> list[str]:
    hidden = (name for name in protection.start.hidden if name in request.env)
    baked = (name for name, text in environment.items() if secrets_among({name: text}))
    unset = (name for name in baked if name not in request.env)
    return list(dict.fromkeys([*hidden, *request.private_env, *unset]))


def _notes(service: Service, needed_bytes: int, libcs: Sequence[str]) -> Iterator[str]:
    if service.ports:
        ports = f"port{'s' * (len(service.ports) > 1)} {first_few([*map(str, service.ports)])}"
        yield (
            f"Compose opens {ports} only on the host's 127.0.0.1, and Kubernetes to the whole "
            f"cluster.{' The container runs as root.' * bool(service.store)}"
        )
    if service.base.reference.startswith("docker://") and not service.pinned:
        yield (
            f"{service.base.reference} cannot be reached, or is no longer the image that was "
            "recorded, so the Containerfile cannot pin it. Record it again before you build."
        )
    if "musl" in libcs:
        yield (
            "The program uses musl, which Gramine's published image lacks, so it will be slower "
            "than predicted. To avoid that, build with --build-arg GRAMINE_IMAGE=NAME, naming an "
            "image whose Gramine has musl."
        )
    if needed_bytes > service.epc_bytes:
        yield (
            f"The enclaves may use {format_size(needed_bytes)}. The pod asks for the platform's "
            f"whole EPC, {format_size(service.epc_bytes)}, since no node could grant more."
        )


def _steps(
    service: Service, request: Request, server: provisioning.KeyServer | None
) -> Iterator[Step]:
    name = service.name
    commands = [["enclavelab", "encrypt", name]] if service.store else []
    if server:
        commands.append(provisioning.certificate_command(name, request.env))
    commands += containerfile.build_commands(service)
    if server:
        commands.append(containerfile.signature_command(service))
    commands.append(["enclavelab", "pack", name])
    yield Step(when="Build and sign the image", commands=commands)
    if server:
        yield provisioning.server_step(name, server)
    if service.tunnel:
        yield service.tunnel.step()
    start = [containerfile.engine(service), "compose", "-f", f"{name}.compose.yaml", "up"]
    when = f"Then copy only the image and {name}.host to the machine with SGX, and run these there"
    yield Step(when=when, commands=guidance.on_host(request, start))
