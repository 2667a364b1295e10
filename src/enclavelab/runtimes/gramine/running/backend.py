"""Rendering a manifest for a job, and running it with one of Gramine's two loaders.

The user's own manifest keeps its values unless the user chose others. A choice applies both ways,
so `--calling exit` removes its RPC threads. Its entry point is what runs, and it gets the job's
arguments only under `loader.insecure__use_cmdline_argv`. The job is still recorded, on a copy and
with no network, to refuse one whose processes would overwrite each other's writes.
"""

import os
import re
import tempfile
import tomllib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import ClassVar

from enclavelab.core.cache import cache_folder, cached
from enclavelab.core.errors import BadInput, EnclavelabError
from enclavelab.core.files import read_text
from enclavelab.core.units import first_few, parse_size
from enclavelab.jobs import Job, Progress
from enclavelab.jobs.root import Root
from enclavelab.platforms import Settings
from enclavelab.processes.copies.copy import in_place
from enclavelab.profiles import Profile
from enclavelab.runtimes.backend import Options, Totals
from enclavelab.runtimes.configuring.request import Request
from enclavelab.runtimes.gramine import RUNTIME
from enclavelab.runtimes.gramine.keys import BY_SETTING, ENCLAVE_SIZE, RESPONDERS
from enclavelab.runtimes.gramine.manifest.files import FileRules
from enclavelab.runtimes.gramine.manifest.reading import GRAMINE_LIBC, read_manifest
from enclavelab.runtimes.gramine.running import (
    arguments,
    encrypted,
    environment,
    images,
    messages,
    written,
)
from enclavelab.runtimes.gramine.running.document import (
    Document,
    already_rendered,
    as_manifest,
    as_template,
    chosen_keys,
    get,
    host_path,
    probe_of,
    put,
    render,
)
from enclavelab.runtimes.gramine.running.images import work_folder
from enclavelab.runtimes.gramine.writing.given_keys import given_edmm
from enclavelab.runtimes.gramine.writing.manifest import manifest_template
from enclavelab.runtimes.gramine.writing.sharing import refuse_shared_writes
from enclavelab.runtimes.gramine.writing.usage import holder, normal, used_paths
from enclavelab.runtimes.launching.base import Prepared, RealRuntime
from enclavelab.runtimes.launching.rehearsal import made_files
from enclavelab.runtimes.launching.tools import run_tool
from enclavelab.runtimes.launching.watch import Watch
from enclavelab.runtimes.processors import usable
from enclavelab.runtimes.reading.configuration import place

_UNCHECKED = (
    "the check that no two of its processes write one file could not be made, since the job could "
    "not be recorded on a copy of your files with no network"
)


@contextmanager
def _filled(
    private: list[encrypted.PrivateMount],
    argv: list[str],
    document: Document,
    job: Job,
    profile: Profile | None,
) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="run-", dir=cache_folder()) as folder:
        if job.target.image:
            images.fill(Path(folder), document, job, profile)
        encrypted.fill(Path(folder), private)
        arguments.fill(Path(folder), argv)
        yield Path(folder)


class GramineBackend(RealRuntime):
    """The first of `tools` is the launcher."""

    takes_images = True
    install = RUNTIME.install
    banners = messages.BANNERS
    settings_read: ClassVar[Collection[str] | None] = (*BY_SETTING, "calling")
    callings: ClassVar[tuple[str, ...]]

    def __init__(self, name: str, settings: Settings, options: Options) -> None:
        super().__init__(name, settings, options)
        self._refuse_impossible()
        cores = len(usable(self.launch.target_cpus))
        self.settings = self.settings.with_measured(cores=cores, smt=1)
        self.launcher = self.paths[self.tools[0]]
        self.version = run_tool([self.launcher, "--version"]).strip()
        found = re.search(r"Gramine (\d+)\.(\d+)", self.version)
        if not found or (int(found[1]), int(found[2])) < (1, 8):
            raise BadInput(f"{self.launcher} is older than Gramine 1.8.", self.install)
        self.document: Document = {}
        """The manifest of the job that was built last."""
        self._notes: list[str] = []

    def adapt(self, document: Document) -> None:
        """Change a generated manifest to suit this loader."""

    def finish(self, folder: Path, job: Job, progress: Progress) -> list[Path]:
        """Make what else the loader needs from `folder`/app.manifest. Returns the files read."""
        return []

    def installed(self, variable: str) -> Path:
        """A file that the launcher, a shell script, names: PAL_CMD or LIBPAL_PATH."""
        found = re.search(rf"(?m)^{variable}=(.+)$", self.launcher.read_text(errors="replace"))
        return Path(found[1].strip("\"'")) if found else self.launcher

    def recipe(self) -> list[object]:
        """What a build depends on, besides the manifest."""
        return [self.launcher, self.version]

    def prepare(self, job: Job, progress: Progress) -> Prepared:
        own, private, forks = self.options.manifest, [], True
        profile: Profile | None
        allowed: list[str] = []
        env: dict[str, str] = {}
        defines = self.options.defines
        alone = (
            own and self.options.job_data and written.can_stand_alone(read_manifest(own, defines))
        )
        if own and alone:
            profile = self.profile(job, progress)
            progress(f"Rendering {own.name}")
            tool, text = self.paths["gramine-manifest"], written.renderable(own)
            document = _rendered(tool, text, job, defines, f"Correct {own}.")
            env = written.use_the_jobs_own(document, job, profile)
        elif own:
            progress(f"Rendering {own.name}")
            document = self._read(own, job)
            profile = self._profile_if_harmless(job, progress)
        else:
            profile, allowed = _provide_for_made_files(job, self.profile(job, progress))
            forks = len(profile.processes) > 1
            progress("Rendering the manifest")
            document = self._generate(job, profile, allowed)
        if profile:
            _refuse_lost_writes(document, profile, work_folder(job))
        if profile and (alone or not own):
            private = encrypted.make_private(document, profile, work_folder(job))
        if job.target.port is not None:
            put(document, "sys.enable_sigterm_injection", True)
        # A generated manifest already has the settings.
        settings = self.settings if own else self.settings.model_copy(update={"overridden": ()})
        keys = chosen_keys(document, settings, self.options.configuration, profile)
        for key, value in keys.items():
            put(document, key, value)
        if own or keys:
            self._check(document, keys, work_folder(job))
        argv = arguments.take_out(document) if job.argument_secrets() and not own else []
        app, probe = self._build(document, job, progress), None
        if job.target.port is None:
            probe = [str(self.launcher), self._build(probe_of(document), job, progress)]
        self._adopt(document, private)
        self._notes += [] if profile else [_UNCHECKED]
        for known in RUNTIME.known([profile]) if profile and not own else ():
            self._notes += (
                f"under Gramine only, a fix for {known.title} {fix.words()}" for fix in known.fix
            )
        if allowed:
            self._notes.append(
                f"it used {first_few(allowed)} in place, as allowed files, since the load or its "
                "preparing step makes files there: it paid nothing to check or encrypt them"
            )
        takes_arguments = get(document, "loader.insecure__use_cmdline_argv")
        is_staged = private or argv or job.target.image
        unset = list(environment.LAUNCHER_SWITCHES)
        if job.target.image:
            unset += environment.for_image(job.environment()).keys() - {"PATH"}
            env["PATH"] = os.environ.get("PATH", os.defpath)
        return Prepared(
            command=[str(self.launcher), app, *(job.command()[1:] if takes_arguments else ())],
            env=env,
            unset=unset,
            probe=probe,
            may_fork=forks,
            warnings=tuple(_doubts(document, job)) if own else (),
            enclave_bytes=parse_size(str(get(document, ENCLAVE_SIZE.name, ENCLAVE_SIZE.default))),
            stage=partial(_filled, private, argv, document, job, profile)
            if is_staged
            else nullcontext,
        )

    def observe(self, watch: Watch) -> Totals:
        if not messages.TRAPPING.search(watch.log()):
            return Totals()
        mounts = get(self.document, "fs.mounts", [])
        if any(GRAMINE_LIBC.search(mount.get("uri", "")) for mount in mounts):
            why = "the program makes some without libc. 'enclavelab predict' says where."
        else:
            why = "Gramine's patched libc is not mounted, so Gramine looks slower than it is."
        return Totals(warnings=(f"Syscalls are trapping: {why}",))

    def notes(self) -> list[str]:
        return [*super().notes(), *self._notes]

    def fixed_environment(self, job: Job) -> Mapping[str, str] | None:
        if self.options.manifest is None:
            return None
        return environment.as_manifest_has_it(self.document, job.environment(), work_folder(job))

    def _profile_if_harmless(self, job: Job, progress: Progress) -> Profile | None:
        """The user's manifest needs none, and its job may not even work without Gramine."""
        if in_place() or self.launch.load_elsewhere:
            return None
        try:
            return self.profile(job, progress, offline=True)
        except EnclavelabError:
            return None

    def _refuse_impossible(self) -> None:
        settings = self.settings
        if settings.runtime != "gramine":
            raise BadInput(
                f"{self.name} is not the runtime {settings.runtime}.",
                "Leave out --runtime and --platform, or use --on emulator.",
            )
        if settings.calling not in self.callings:
            raise BadInput(
                f"{self.name} cannot make {settings.calling} calls.",
                f"Use --calling {' or '.join(self.callings)}, or --on emulator.",
            )

    def _read(self, path: Path, job: Job) -> Document:
        text = read_text(path, "manifest")
        document = already_rendered(text)
        if job.target.image:
            images.require_root(path, self.options.defines)
        elif document:
            return document
        tool, defines = self.paths["gramine-manifest"], self.options.defines
        try:
            return _rendered(tool, text, job, defines, f"Correct {path}.")
        except BadInput:
            read_manifest(path, defines).require_valid()  # which gives the line and the key
            raise

    def _generate(self, job: Job, profile: Profile, allowed: list[str]) -> Document:
        is_sized = not self.uses_enclave or ENCLAVE_SIZE.name in self.options.configuration
        if not is_sized and (problem := RUNTIME.too_large([profile], self.settings)):
            raise problem
        variables = job.environment() | dict(self.launch.env)
        mounts = dict.fromkeys(allowed, "allowed") | self.settings.mounts
        settings = self.settings.model_copy(update={"mounts": mounts})
        # Under SGX too, the key is written out as for gramine-direct: the copy is thrown away.
        told = (environment.for_image if job.target.image else environment.for_manifest)(variables)
        request = Request([profile], settings, env=told, on="gramine-direct")
        template = manifest_template(request, given_edmm(self.options.configuration))
        fix = (
            "Write one with 'enclavelab configure gramine', correct it, and give it to --manifest."
        )
        document = _rendered(self.paths["gramine-manifest"], template, job, {}, fix)
        if job.target.image:
            environment.pass_only(document, job.variables() | dict(self.launch.env))
        else:
            put(
                document, "fs.root.uri", f"file:{host_path('.', job.cwd())}"
            )  # A run starts elsewhere.
            environment.pass_the_rest(document, variables)
        self.adapt(document)
        return document

    def _check(self, document: Document, keys: Collection[str], cwd: Path) -> None:
        """Gramine's own check takes any text as a size, and gramine-direct never looks at it."""
        brief = document | {"sgx": get(document, "sgx", {}) | {"trusted_files": []}}
        if problem := next((one for one in as_manifest(brief, cwd).problems if one.breaks), None):
            if (own := self.options.manifest) and problem.key not in keys:
                where = place(own, read_manifest(own, self.options.defines).line(problem.key))
                raise BadInput(f"{where}, {problem.key}: {problem.message}", problem.fix)
            raise BadInput(f"{problem.key}: {problem.message}", problem.fix)

    def _build(self, document: Document, job: Job, progress: Progress) -> str:
        """The path that the launcher takes."""

        def make(folder: Path) -> list[Path]:
            tool, fix = self.paths["gramine-manifest"], "Correct --key, or the manifest."
            checked = render(tool, as_template(document), work_folder(job), {}, fix)
            (folder / "app.manifest").write_text(checked, encoding="utf-8")
            unhashed = [
                host_path(entry if isinstance(entry, str) else entry["uri"], work_folder(job))
                for entry in get(document, "sgx.trusted_files", [])
                if isinstance(entry, str) or "sha256" not in entry
            ]
            return [*unhashed, *self.finish(folder, job, progress)]

        return str(cached(self.name, [*self.recipe(), work_folder(job), document], make) / "app")

    def _adopt(self, document: Document, private: list[encrypted.PrivateMount]) -> None:
        self.document = document
        if "exitless" in self.callings:
            calling = "exitless" if get(document, RESPONDERS.name) else "exit"
            self.settings = self.settings.model_copy(update={"calling": calling})
        self._notes = []
        if self.options.manifest and self.settings.mounts:
            self._notes = ["the manifest gives the kind of each file, and --mount does not"]
        self._notes += encrypted.notes(private)


class GramineDirect(GramineBackend):
    """Runs the job under Gramine 1.8 or later, with no enclave, so it ignores the enclave's size
    and thread slots. `--manifest` takes a template or a rendered manifest, whose relative URIs
    start from the job's folder. Gramine joins the program's standard error to its output, and
    loses the CPU time of a child that has exited.

    It has been run with Gramine 1.9, with its patched C library and with the host's, and with no
    other release.
    """

    tools = ("gramine-direct", "gramine-manifest")
    needs_device = False
    uses_enclave = False
    callings = ("exit",)
    keys_ignored = ("sgx.",)
    settings_read = tuple(n for n, key in BY_SETTING.items() if not key.name.startswith("sgx."))
    failures = messages.FAILURES


def _rendered(tool: Path, text: str, job: Job, defines: Mapping[str, str], fix: str) -> Document:
    if job.target.image:
        return images.rendered(tool, text, job, defines, fix)
    return tomllib.loads(render(tool, text, job.cwd(), defines, fix))


def _refuse_lost_writes(document: Document, profile: Profile, cwd: Path) -> None:
    rules = cache(lambda: FileRules(as_manifest(document, cwd), str(cwd)))

    def kind_of(path: str) -> str:
        """gramine-direct opens a file that no list names."""
        cover = rules().cover(path)
        return cover.kind if cover else "allowed"

    refuse_shared_writes(profile, kind_of)


def _doubts(document: Document, job: Job) -> Iterator[str]:
    """Where the user's manifest is at odds with the job."""
    if not get(document, "loader.insecure__use_cmdline_argv"):
        fixed = get(document, "loader.argv", [])[1:]
        if not get(document, "loader.argv_src_file") and fixed != job.command()[1:]:
            yield "The manifest's loader.argv is what ran, and the job's arguments differ from it."
    inside = environment.as_manifest_has_it(document, job.environment(), work_folder(job))
    if lost := [name for name, value in job.variables().items() if inside.get(name) != value]:
        yield f"The manifest does not pass the job's {first_few(lost)}, so no run had that value."
    if path := encrypted.first_plain_file(document, work_folder(job)):
        yield f"{path} is not encrypted, but its mount is. gramine-sgx-pf-crypt converts it."


def _provide_for_made_files(job: Job, profile: Profile) -> tuple[Profile, list[str]]:
    """Files that are made during each run have no hash beforehand to be trusted by.

    Returns the profile with the job's own marked as written, and the paths to allow for the load's.
    """
    made = made_files(profile)
    changed = {path for path, use in used_paths([profile]).items() if use.written}
    own = {path for path in made if not job.load or holder(path, changed)}
    files = [
        replace(use, written=True) if normal(use.path) in own else use for use in profile.files
    ]
    encrypted = set(map(os.path.dirname, changed))
    allowed = {
        # In an encrypted folder it needs a plain mount, and Gramine mounts only what exists.
        _nearest(Path(path), profile.root) if holder(path, encrypted) else path
        for path in made
        if path not in own
    }
    return profile.model_copy(update={"files": files}), sorted(allowed)


def _nearest(path: Path, root: Root) -> str:
    return str(next(filter(root.exists, (path, *path.parents))))
