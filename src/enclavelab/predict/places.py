"""Where in the user's own code a finding happens. If the stacks do not show it, nothing is said.

So a finding has no place if a library's own threads make the calls, if the calls are spread over
many lines, or if it is about the machine and not the code.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from enclavelab.platforms import Settings
from enclavelab.predict.stacks import Use, priced_stacks
from enclavelab.profiles import Profile
from enclavelab.profiles.replay import Replay
from enclavelab.profiles.trial import Refusal
from enclavelab.results.finding import Finding
from enclavelab.results.stacks import Place
from enclavelab.runtimes.interface import Runtime
from enclavelab.runtimes.refusals import SYSCALL, finding_id

CLONES = ("clone", "clone3", "fork", "vfork")
_CLONE_VM, _CLONE_THREAD = 0x100, 0x10000
_MAP_SHARED_WRITABLE = 0x1 << 8 | 0x2
_MOST = 3
_LEAST_SHARE = 0.1


def starts_thread(use: Use) -> bool:
    return use.event in CLONES and bool(use.detail & _CLONE_THREAD) and not use.errno


def starts_process(use: Use) -> bool:
    return use.event in CLONES and not (use.detail & _CLONE_THREAD or use.errno)


@dataclass(frozen=True)
class Places:
    profile: Profile
    settings: Settings
    replay: Replay | None = None
    """It has a guest's wake-ups and notifications, which no single call is charged for."""

    def of(
        self,
        where: Callable[[Use], bool] | None = None,
        *,
        syscalls: Collection[str] = (),
        cause: str | None = None,
        by: Literal["time", "calls", "ocalls"] = "time",
        whole: bool = False,
    ) -> list[Place]:
        """The few lines that make most of these events. `whole` takes in a server's start-up."""
        priced = priced_stacks(self.profile, self.settings, whole)
        if self.replay and not whole:
            priced = priced.with_scheduling(self.replay)
        found = priced.places(syscalls=syscalls, cause=cause, where=where, by=by, own_only=True)
        return [place for place in found if place.share >= _LEAST_SHARE]

    def placed(self, runtime: Runtime, finding: Finding, refusals: Sequence[Refusal]) -> Finding:
        """A verdict's finding with its places. It may rest on some of the `refusals`."""
        named = {each.name for each in finding.evidence}
        own = [
            each
            for each in refusals
            if finding_id(runtime, each.id) == finding.id
            and named.intersection([each.syscall, *each.examples])
        ]
        if finding.id == "shared-memory":
            found = self._sharing(finding)
        elif finding.id == "large-ocall":
            found = self._largest(named)
        else:
            found = [place for each in own for place in self._refused(each, named)]
        places = list({place.where: place for place in found}.values())[:_MOST]
        return finding.model_copy(update={"places": places}) if places else finding

    def _calling(self, where: Callable[[Use], bool]) -> list[Place]:
        return self.of(where, by="calls", whole=True)

    def _refused(self, refusal: Refusal, named: Collection[str]) -> list[Place]:
        """The recording has the stacks, and does not know which of its calls would be refused."""
        if refusal.id == "fork":
            return self._calling(lambda use: starts_process(use) and not use.detail & _CLONE_VM)
        paths = [each for each in refusal.examples if each.startswith("/") and each in named]
        if paths and not refusal.id.startswith(SYSCALL):
            return self._calling(lambda use: use.event == refusal.syscall and use.path in paths)
        found = self._calling(lambda use: use.event == refusal.syscall)
        # If it depends on the arguments, only a line that makes all such calls is sure.
        return [each for each in found if refusal.id.startswith(SYSCALL) or each.share >= 1 - 1e-9]

    def _sharing(self, finding: Finding) -> list[Place]:
        paths = [each.name for each in finding.evidence if each.kind == "file"]
        forked = any(each.kind == "process" for each in finding.evidence)
        return self._calling(
            lambda use: (
                use.event == "mmap"
                and use.detail & _MAP_SHARED_WRITABLE == _MAP_SHARED_WRITABLE
                and (use.path in paths or (forked and not use.path))
            )
        )

    def _largest(self, syscalls: Collection[str]) -> list[Place]:
        uses = self.profile.whole.by_syscall
        most = {use.name: use.most_bytes for use in uses if use.name in syscalls}
        return self._calling(lambda use: use.event in most and use.bytes >= most[use.event])
