"""From a request to the manifest template."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from enclavelab.configure.gramine.template import Entry, render
from enclavelab.configure.request import Draft, Request
from enclavelab.results.configuration import ConfigurationFile
from enclavelab.sizing import manifest_size, memory_need


@dataclass(frozen=True)
class ManifestOptions:
    """What a backend knows beyond the request."""

    environment: Mapping[str, str] = field(default_factory=dict)
    """The job's own variables, with their values."""
    responders: int | None = None
    """Exitless threads; 0 for none. By default the request's settings decide."""
    direct: bool | None = None
    """True for a throw-away key, False for the sealing key. By default the template decides."""
    keys: Mapping[str, object] = field(default_factory=dict)
    """Dotted manifest keys to add or replace. The value None removes one."""


def manifest_template(request: Request, options: ManifestOptions | None = None) -> str:
    """The text of NAME.manifest.template. It writes nothing."""
    return draft(request, options).files[0].text


def draft(request: Request, options: ManifestOptions | None = None) -> Draft:
    options, run = options or ManifestOptions(), request.profiles[0].run
    need = memory_need(request.profiles[0], request.settings)
    keys = {
        "libos.entrypoint": run.executable,
        "loader.argv": run.command,
        "fs.start_dir": run.cwd,
        "fs.root.uri": "file:/",
        "fs.mounts": [],
        "sgx.allowed_files": ["file:/"],
        "sgx.enclave_size": manifest_size(need.enclave.bytes),
        "sgx.max_threads": need.threads.slots,
        "sys.enable_sigterm_injection": True,
    } | dict(options.keys)
    entries = [Entry(key, value, "", key == "sgx.allowed_files") for key, value in keys.items()]
    file = ConfigurationFile(name=f"{request.name}.manifest.template", text=render([], entries))
    return Draft([file], [])
