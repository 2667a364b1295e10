"""Recordings made here, replayed on a paper's machine. Every figure from them is predicted."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from enclavelab.core.errors import BadInput
from enclavelab.jobs.fields import Value as Argument
from enclavelab.platforms import Settings
from enclavelab.platforms.quantities import Value
from enclavelab.profiles import Profile
from enclavelab.profiles.replay import Replay, replay_batch, team_ns
from enclavelab.profiles.replays import with_values
from enclavelab.research.claims import NoFigure
from enclavelab.research.suite.kernels import kernel_case
from enclavelab.research.suite.papers.lab import Lab
from enclavelab.research.suite.workload import QUICK_EPC_BYTES, Case, CaseRequest
from enclavelab.results.claims import Curve

_LINE_BYTES = 64
_TOO_SHORT = "A loop took no longer than its set-up alone. Run it again on a quieter machine."


def request_for(lab: Lab, workload: str) -> CaseRequest:
    """For cases of the paper's own sizes, if `workload` is among those chosen."""
    lab.cases(workload)
    folder = lab.plan.scratch / "replayed"
    folder.mkdir(exist_ok=True)
    epc = int(paper_settings(lab).values["epc_bytes"])
    return CaseRequest("", epc, folder, seed=lab.plan.seed)


def paper_settings(lab: Lab, case: Case | None = None, **changes: Value) -> Settings:
    """A replay takes no longer with the platform's EPC than with the small one of --quick."""
    plan = lab.plan
    if plan.quick and plan.options.epc == QUICK_EPC_BYTES:
        lab = replace(lab, plan=replace(plan, options=replace(plan.options, epc=None)))
    if not lab.plan.settings.values["sgx"]:
        raise NoFigure(f"The paper is about SGX, and {plan.settings.platform} has none.")
    try:
        return lab.settings(case, **changes)
    except BadInput as error:
        raise NoFigure(error.cause) from error


def line(name: str, points: Mapping[float, float] | Mapping[str, float]) -> Curve:
    return Curve(name=name, basis="predicted", points=list(points.items()))


@dataclass(frozen=True)
class Loop:
    """A kernel's timed loop: a recording with many rounds of it, less a recording with one."""

    lab: Lab
    case: Case
    many: Profile
    one: Profile
    rounds: int
    """Those that the first has more."""
    speed: float = 1
    """Of the paper's machine over this one."""

    @classmethod
    def recorded(
        cls,
        lab: Lab,
        request: CaseRequest,
        kernel: str,
        arguments: Mapping[str, Argument],
        counted: str,
        ssbd: bool = False,
    ) -> "Loop":
        """`counted` is the argument that gives the rounds. Files in the folder are `allowed`."""
        mounts = {str(request.scratch): "allowed"}
        many, one = (
            kernel_case(kernel, request, each, mounts=mounts)
            for each in (arguments, {**arguments, counted: 1})
        )
        rounds = int(arguments[counted]) - 1
        return cls(lab, many, lab.profile(many, ssbd), lab.profile(one), rounds)

    def taking(self, seconds: float) -> "Loop":
        """On a machine where a round takes so much CPU time natively."""
        return replace(self, speed=self.cpu_seconds / seconds)

    def working_as(self, other: "Loop") -> "Loop":
        """At the speed at which a round takes the user time that the other's does."""
        return replace(self, speed=other.speed * self._user_ns / other._user_ns)

    def over_memory(self, size: int) -> "Loop":
        """A round passes over `size` bytes. If the paper's cache does not hold them, it goes no
        faster than a scan of memory, although this machine's cache may be larger."""
        values = paper_settings(self.lab).values
        least = size / _LINE_BYTES * values["scan_line_ns"] / 1e9
        return self.taking(max(least, self.cpu_seconds)) if size > values["llc_bytes"] else self

    @property
    def cpu_seconds(self) -> float:
        """Of a round, as recorded."""
        many, one = (each.totals.user_ns + each.totals.kernel_ns for each in (self.many, self.one))
        return self._each(many - one) / 1e9

    def seconds(self, native: bool = False, **changes: Value) -> float:
        """Of a round."""
        many, one = self._replays(native, changes)
        return self._each(many.seconds - one.seconds)

    def shared_seconds(self, threads: int, native: bool = False, **changes: Value) -> float:
        """Of a round, if so many threads share its work and its calls evenly."""
        many, one = (each.team for each in self._replays(native, changes))
        assert many is not None
        assert one is not None
        sums = {name: max(total - getattr(one, name), 0) for name, total in many}
        team, settings = many.model_copy(update=sums), self._settings(changes)
        try:
            return self._each(team_ns(self.many, team, settings, threads, native=native) / 1e9)
        except BadInput as error:
            raise NoFigure(error.cause) from error

    def calls(self, native: bool = False, **changes: Value) -> tuple[float, int]:
        """The seconds and the OCALLs of a round that is only syscalls. Such a loop is too short
        to take its set-up off, so this counts the calls that every round makes."""
        bill, rounds = self._replays(native, changes)[0].bill, self.rounds + 1
        looped = [each for each in bill.by_syscall.values() if each.calls >= rounds]
        ns = bill.native_ns + sum(each.added_ns for each in looped)
        return ns / rounds / 1e9, round(sum(each.ocalls for each in looped) / rounds)

    @property
    def _user_ns(self) -> float:
        return self._each(self.many.totals.user_ns - self.one.totals.user_ns)

    def _each(self, added: float) -> float:
        if added <= 0:
            raise NoFigure(_TOO_SHORT)
        return added / self.rounds

    def _settings(self, changes: Mapping[str, Value]) -> Settings:
        settings = paper_settings(self.lab, self.case, **changes)
        settings = with_values(settings, cpu_speed=settings.values["cpu_speed"] * self.speed)
        if measured := self.many.run.store_bypass:
            settings = settings.with_store_bypass(measured.user_time_ratio, measured.noise)
        return settings

    def _replays(self, native: bool, changes: Mapping[str, Value]) -> list[Replay]:
        settings = self._settings(changes)
        try:
            return [replay_batch(each, settings, native=native) for each in (self.many, self.one)]
        except BadInput as error:
            raise NoFigure(error.cause) from error
