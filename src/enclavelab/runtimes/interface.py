"""What the rest of the product may ask of a runtime.

Each runtime is a folder beside this file, whose `__init__.py` holds `RUNTIME`, an instance of a
subclass. That file must be quick to import, so the rest lies in modules beside it, which the
methods here load when they are called. A runtime has those that it needs:

    running.py    BACKEND, a subclass of `RealRuntime`
    writing.py    draft(request), and sizes(request), which gives a `Sizer`
    reading.py    read(path, variables)
    checking.py   review(subject)
    trying.py     as_configured(job, profiles, settings, file)

Its ready space for tuning lies there too, as NAME.space.toml, and the programs that it has fixes
for, as known/NAME.toml.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, ClassVar, NamedTuple, cast

from enclavelab.core.errors import BadInput
from enclavelab.core.units import MIB, PAGE_BYTES

if TYPE_CHECKING:
    from enclavelab.jobs import Job
    from enclavelab.jobs.fields import Value
    from enclavelab.jobs.root import Root
    from enclavelab.platforms import Calling, Settings
    from enclavelab.profiles import Profile
    from enclavelab.profiles.sizing import ThreadNeed
    from enclavelab.profiles.trial import FileRules
    from enclavelab.results.finding import Finding
    from enclavelab.runtimes.backend import Backend
    from enclavelab.runtimes.configured import Configured
    from enclavelab.runtimes.configuring.request import Draft, Request
    from enclavelab.runtimes.known import Known
    from enclavelab.runtimes.reading.configuration import RuntimeFile
    from enclavelab.runtimes.subject import Subject

EXITLESS, UNCHECKED, DEBUG = "exitless calls", "unchecked pointers", "a debug enclave"
"""What `weakens` answers for the protections that settings and several runtimes can give up."""
_UNITS = {"enclave_bytes": MIB, "stack_bytes": PAGE_BYTES}


class CallingRisk(NamedTuple):
    name: str
    """As `tune` lists it."""
    caveat: str
    """As `advise` says it, with {runtime} for the runtime's title."""


_WATCHED = "It weakens security: calls pass through memory that the host can watch and time."
INSECURE_CALLINGS: Mapping[str, CallingRisk] = {
    "exitless": CallingRisk(
        EXITLESS, "{runtime} marks exitless calls insecure, and not for production."
    ),
    "switchless": CallingRisk("switchless calls", _WATCHED),
    "mn": CallingRisk("M:N calls", _WATCHED),
    "rpc": CallingRisk("RPC calls", _WATCHED),
}
"""The calling modes that are less secure than exits, for both `advise` and `tune`."""


class Runtime:
    """The defaults suit a runtime that has no keys, no files and no backend."""

    name: ClassVar[str]
    """As `configure` takes it."""
    title: ClassVar[str]
    """As a sentence has it."""
    release: ClassVar[str] = ""
    """The one that verdicts are for, such as "1.9"."""

    # Its price.
    model: ClassVar[str]
    """The cost model's runtime whose rules are nearest to its own."""
    owns_model: ClassVar[bool] = False
    """Whether that is a model of this very runtime, so that settings which name it mean this."""
    always_calls: ClassVar[Calling | None] = None
    """The mode in which its backend calls, whatever the settings say."""

    def doubts(self, profile: Profile | None = None) -> list[str]:
        """What to tell the reader of any figure that its model gives."""
        return []

    def priced_as(self, calling: str) -> str:
        return self.model

    # Its tools.
    programs: ClassVar[Sequence[str]] = ()
    """Any one of these on PATH shows that it is installed."""
    tells_version: ClassVar[bool] = False
    """Whether they are known to answer --version."""
    install: ClassVar[str] = ""
    """One line on how to get it."""

    def backends(self) -> Mapping[str, type[Backend]]:
        """By the names that --on takes. The first is the one for real hardware."""
        running = self._module("running")
        return {self.name: running.BACKEND} if running else {}

    def refuses_device(self, device: str) -> str | None:
        """A sentence, if it is known not to work with this SGX device."""
        return None

    # Its keys.
    setting_keys: ClassVar[Mapping[str, str]] = {}
    """The key that each setting stands for. `thread_slots` is one here, though it has no price."""
    hints: ClassVar[Mapping[str, str]] = {}
    """By a finding's id, or 'id: case', the words of it that only this runtime has."""
    finding_keys: ClassVar[Mapping[str, str]] = {}
    """By a finding's id, the key that bears on it. With none, a review makes no prediction."""
    glibc_malloc: ClassVar[bool] = False
    """Whether programs keep glibc's allocator, with its arenas and its variables."""

    def key(self, setting: str) -> str | None:
        return self.setting_keys.get(setting)

    def spelt(self, setting: str, number: int) -> Value:
        """A setting's value, as its key takes it."""
        return number

    def assignment(self, setting: str, value: int | bool) -> str | None:
        """The words after 'set' that give a setting this value, or None if it has no key."""
        return (key := self.key(setting)) and f"{key}={self.spelt(setting, int(value))}"

    def variable(self, name: str, text: str) -> str:
        """The words after 'set' that give the program an environment variable."""
        return f"{name}={text}"

    def slot_shortage(
        self, need: ThreadNeed, settings: Settings, file: RuntimeFile | None = None
    ) -> Finding | None:
        """`thread-slots`, if the slots of `file`, or else the default ones, are too few."""
        return None

    def oversized_call(self, profile: Profile) -> Finding | None:
        """`large-ocall`, if a call moved more than it can pass to the host at once."""
        return None

    def most_slots(self, settings: Settings) -> float:
        return math.inf

    def enough_responders(self, threads: int) -> int:
        """So many that a process with this many threads never waits for one. It is the default."""
        return threads

    def planned_bytes(self, settings: Settings, profile: Profile, single_arena: bool) -> int:
        """The size that `configure` gives the program as it is, if that has its own reckoning."""
        return 0

    def keys(
        self, settings: Settings, profiles: Sequence[Profile] = (), threads: int = 0
    ) -> dict[str, Value]:
        """The keys that stand for what the user set. With profiles, also the sizes they need.

        `advise` shows these, `configure` writes them, and `run` runs with them. What is not in
        `settings.overridden`, such as EDMM, may be chosen here. `threads` makes room for that many
        in a process, if the profiles call for fewer.
        """
        if profiles and (writing := self._module("writing")):
            from enclavelab.runtimes.configuring.request import Request

            return dict(writing.sizes(Request(profiles, settings, threads=threads)).keys)
        return {
            key: self.spelt(name, number)
            for name, key in self.setting_keys.items()
            if (number := chosen(settings, name)) is not None
        }

    def settings_of(self, keys: Mapping[str, Value]) -> dict[str, Value]:
        """The settings that some of these keys stand for, as --set takes them."""
        from enclavelab.jobs.fields import spelled

        pairs = (pair for pair in self.setting_keys.items() if pair[0] != "thread_slots")
        return {name: cast("Value", spelled(keys[key])) for name, key in pairs if key in keys}

    def weakens(self, key: str, value: object) -> str | None:
        """What one of its keys or variables lets in with this value, such as `DEBUG`."""
        return None

    def known(self, profiles: Sequence[Profile]) -> list[Known]:
        """The programs and libraries that it knows in these, with what bears on them."""
        from enclavelab.runtimes.known import recognised

        package = self._module("known")
        return recognised(Path(package.__path__[0]), profiles) if package and profiles else []

    # Whether a program runs.
    runs_everything: ClassVar[bool] = False
    trial_rules: ClassVar[str | None] = None
    """The interposer's rules that answer as it would. With none, a verdict is at best unsure."""
    confirms_on: ClassVar[str | None] = None
    """Its backend that needs no hardware, which is also the name of a program."""
    settled_by_trial: ClassVar[Sequence[str]] = ()
    """The ids of a review's errors that a trial shows better."""

    @property
    def place(self) -> str:
        """What a verdict is for, to follow 'runs in'."""
        title = re.sub("^(A|The) ", lambda article: article[0].lower(), self.title)
        return f"{title} {self.release}".strip()

    def as_configured(
        self,
        job: Job | None,
        profiles: Sequence[Profile],
        settings: Settings,
        file: RuntimeFile | None = None,
    ) -> Configured:
        """Under `file`, or else what `draft` writes. With no job, only what bears on a profile."""
        from enclavelab.runtimes.configured import Configured

        trying = self._module("trying")
        return trying.as_configured(job, profiles, settings, file) if trying else Configured()

    def unconfirmable(self, file: RuntimeFile, profile: Profile) -> str | None:
        """Why `confirms_on` could not run the job under `file`, through no fault of either."""
        return None

    def lost_data(self, profiles: Sequence[Profile], files: FileRules) -> BadInput | None:
        """If processes share a file in a way that it does not keep in step."""
        return None

    def unsuited(self, profiles: Sequence[Profile]) -> Finding | None:
        """Where its C libraries do not fit the program's."""
        return None

    def too_large(self, profiles: Sequence[Profile], settings: Settings) -> BadInput | None:
        """If the program reserves so much, even with its fixes, that `draft` would refuse."""
        return None

    def mocking(self, syscalls: Sequence[str]) -> str | None:
        """The words after 'set' that make these do nothing, if it has a key for that."""
        return None

    # Writing its files.
    main_file: ClassVar[str | None] = None
    """The file that `draft` always makes, with {name} for the program's. None if it makes none."""
    takes_secrets: ClassVar[bool] = False
    takes_images: ClassVar[bool] = False
    """Whether `draft` finds the program's files through the request's root."""

    def check_root(self, is_image: bool) -> None:
        """Raises BadInput if its files would name the host's paths in place of an image's."""
        if is_image and not self.takes_images and self._module("writing"):
            raise BadInput(
                f"configure {self.name} does not take a job in a container image.",
                "Install the program on this machine and leave out --image, or use a runtime that "
                "takes one. 'predict' and 'advise' take an image for every runtime.",
            )

    def draft(self, request: Request) -> Draft:
        if not (writing := self._module("writing")):
            raise BadInput(f"{self.title} needs no configuration.", "Run the program as it is.")
        return cast("Draft", writing.draft(request))

    # Reading its file.
    suffixes: ClassVar[Sequence[str]] = ()
    """Of the files that `read` takes. '*' is any that no other runtime claims."""

    def read(self, path: Path | str, variables: Mapping[str, str] | None = None) -> RuntimeFile:
        """`variables` are a template's. Raises `BadInput` only if the file cannot be parsed."""
        if not (reading := self._module("reading")):
            raise BadInput(f"{path} cannot be read for {self.name}.", "Leave the file out.")
        return cast("RuntimeFile", reading.read(path, variables))

    def with_file(self, settings: Settings, file: RuntimeFile) -> tuple[Settings, list[str]]:
        """The settings with the file's values, and a sentence for each that was not taken.

        What the user set wins.
        """
        raise BadInput(
            f"{file.path} is {self.title}'s, and such a file cannot be priced.",
            "Leave out --manifest, and give its sizes with --set.",
        )

    def with_file_kinds(
        self, settings: Settings, file: RuntimeFile, profile: Profile
    ) -> tuple[Settings, list[str]]:
        """With the profile's files priced as the file protects them, and sentences as above."""
        return settings, []

    def file_errors(
        self, file: RuntimeFile, cwd: str | None = None, root: Root | None = None
    ) -> list[Finding]:
        """Why it would refuse to render, sign or start the file. `cwd` is the job's folder."""
        return [problem for problem in file.problems if problem.breaks]

    def review(self, subject: Subject) -> Iterable[Finding]:
        """What is wrong with `subject.file`, beyond the problems that reading it found."""
        checking = self._module("checking")
        return checking.review(subject) if checking else ()

    def _module(self, name: str) -> ModuleType | None:
        name = f"{type(self).__module__}.{name}"
        return import_module(name) if find_spec(name) else None


def chosen(settings: Settings, name: str) -> int | None:
    """What the user gave a setting, a size in whole units. None if they left the choice open."""
    number, unit = round(settings.values.get(name, 0)), _UNITS.get(name, 1)
    if name in settings.overridden and (number or not name.endswith(("threads", "bytes"))):
        return -(-number // unit) * unit
    return None
