"""A job's [tune] table, checked: what the search is after, and the space that it covers."""

import math
import operator
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from enclavelab.core.errors import BadInput, nearest
from enclavelab.core.units import parse_duration, parse_size
from enclavelab.core.validation import validate
from enclavelab.jobs import Job
from enclavelab.jobs.fields import JobTable
from enclavelab.jobs.parameters import Scalar
from enclavelab.jobs.spaces import ready_space
from enclavelab.results.study import Goal
from enclavelab.tuning.search.constraints import constraint
from enclavelab.tuning.search.space import Config, Space, dimension
from enclavelab.tuning.search.trials import Budget, read_budget
from enclavelab.tuning.strategies.registry import strategy_class

_LIMIT = re.compile(r"\s*([^\s<>=]+)\s*(<=|>=|<|>)\s*(\S.*?)\s*")
_HOLDS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
NO_METRIC = "The run gave no metric"
_GROUPS = ("extra", "latency", "counts", "counters")
LATENCY = re.compile(r"latency(\..*)?|p[\d.]+")
_TIME = re.compile(rf"{LATENCY.pattern}|(\w+_)?seconds(_per_operation|\..*)?")
_Texts = Annotated[
    tuple[str, ...],
    BeforeValidator(
        lambda v: [v] if isinstance(v, str) else v, json_schema_input_type=str | list[str]
    ),
]


def unit_of(metric: str) -> str:
    """'s', 'ops/s', 'B', or nothing."""
    if _TIME.fullmatch(metric):
        return "s"
    return "ops/s" if metric == "throughput" else "B" if metric.endswith("_bytes") else ""


def figure(metric: str, figures: Mapping[str, float]) -> float:
    """The metric among a run's figures, where 'p99' is short for 'latency.p99'."""
    full = "latency.mean" if metric == "latency" else metric
    for name in (full, *(f"{group}.{metric}" for group in _GROUPS)):
        if name in figures:
            return figures[name]
    names = [_short(name) for name in figures]
    match = nearest(metric, names)
    raise BadInput(
        f"{NO_METRIC} '{metric}'." + (f" Did you mean '{match}'?" if match else ""),
        f"It gave {', '.join(names)}.",
    )


def _short(name: str) -> str:
    group, _, rest = name.partition(".")
    return "latency" if name == "latency.mean" else rest if group in _GROUPS else name


@dataclass(frozen=True)
class Limit:
    text: str
    metric: str
    comparison: str
    bound: float

    @classmethod
    def parse(cls, text: str) -> "Limit":
        match = _LIMIT.fullmatch(text)
        if not match:
            raise BadInput(f"'{text}' is not a limit.", "Write it like 'p99 < 5ms'.")
        metric, comparison, given = match.groups()
        unit, bound = unit_of(metric), None
        with suppress(ValueError):
            bound = float(given)
        if bound is None:
            if unit not in ("s", "B"):
                cause = f"In the limit '{text}', '{given}' is not a number."
                raise BadInput(cause, "Leave out any unit.")
            bound = parse_duration(given) if unit == "s" else parse_size(given)
        elif not math.isfinite(bound):
            raise BadInput(f"The limit '{text}' has no bound.", "Give a finite number.")
        elif unit == "s":
            cause = f"In the limit '{text}', the time has no unit."
            raise BadInput(cause, f"Write {given}ms or {given}s.")
        return cls(text.strip(), metric, comparison, bound)

    def holds(self, figures: Mapping[str, float]) -> bool:
        return bool(_HOLDS[self.comparison](figure(self.metric, figures), self.bound))


class Tune(JobTable):
    """What `tune` searches for, and how. The command's flags override these keys.

    A metric is any figure of a run: `throughput`, `seconds`, `cpu_seconds`,
    `cpu_seconds_per_operation`, `latency` (the mean), a percentile such as `p99`, a count such as
    `ocalls` or `epc_faults`, `peak_resident_bytes`, or one of the load's own.
    """

    maximize: Annotated[str, Field(min_length=1)] | None = None
    """The metric to raise. With neither this nor `minimize`, a job with a load seeks the most
    `throughput`, and any other the fewest `seconds`."""
    minimize: Annotated[str, Field(min_length=1)] | None = None
    """The metric to lower."""
    limits: _Texts = ()
    """Bounds on any metrics, such as `p99 < 5ms` or `peak_resident_bytes <= 1G`. A time needs its
    unit. A trial that breaks a limit cannot win."""
    constraints: _Texts = ()
    """Expressions that the parameters must keep, such as `sthreads >= 2 * ethreads`."""
    space: _Texts = ()
    """A ready space, or a list of them, whose parameters join the job's. A parameter of yours with
    the same name changes only the values, and keeps the `env`, `setting` or `key`."""
    strategy: str = "bayes"
    """The strategy that chooses each trial."""
    options: dict[str, Scalar] = Field(default_factory=dict)
    """A table of the strategy's own options."""
    budget: Any = 100
    """A number of trials, or a duration such as `30m`. It covers only the search, and not the runs
    that follow it."""
    runs: Annotated[int, Field(ge=1, strict=True)] = 1
    """The runs in each trial. Their figures are combined by the 25% trimmed mean."""
    seed: Annotated[int, Field(ge=0, strict=True)] = 0
    """The seed of the search, and of the interval around the gain."""
    allow_insecure: Annotated[bool, Field(strict=True)] = False
    """Whether to try values that are less secure than the defaults."""


class _TuneFile(JobTable):
    tune: Tune


class TuningPlan(Tune):
    """The table with its objective, limits and budget worked out."""

    objective: Goal
    bounds: tuple[Limit, ...]
    budget: Budget


def read_plan(job: Job, **overrides: object) -> TuningPlan:
    """The job's [tune] table under `overrides`, which have its keys. None overrides nothing."""
    given = {key: value for key, value in overrides.items() if value not in (None, (), [], {})}
    written = dict(job.tune)
    if given.keys() & {"maximize", "minimize"}:
        written = {key: written[key] for key in written.keys() - {"maximize", "minimize"}}
    if given.get("strategy") not in (None, written.get("strategy", "bayes")):
        written.pop("options", None)  # they are another strategy's
    ours, theirs = written.get("options"), given.get("options")
    if isinstance(ours, dict) and isinstance(theirs, Mapping):
        given["options"] = ours | dict(theirs)
    validate(_TuneFile, {"tune": written}, job.source or "The job")
    table = validate(Tune, written | given, "command line")
    if table.maximize and table.minimize:
        raise BadInput(
            "There is both a metric to maximize and one to minimize.",
            "Keep one, and make the other a limit, such as 'p99 < 5ms'.",
        )
    strategy_class(table.strategy)
    spaces = table.space or job.spaces
    job.with_spaces(spaces)
    metric = table.maximize or table.minimize or ("throughput" if job.load else "seconds")
    maximize = bool(table.maximize or (job.load and not table.minimize))
    bounds = tuple(map(Limit.parse, table.limits))
    limits = [limit.text for limit in bounds]
    goal = Goal(metric=metric, maximize=maximize, unit=unit_of(metric), limits=limits)
    worked_out = {"objective": goal, "bounds": bounds, "budget": read_budget(table.budget)}
    return TuningPlan(**dict(table) | worked_out | {"space": spaces})


def plan_and_rest(job: Job, arguments: Mapping[str, Any]) -> tuple[TuningPlan, dict[str, Any]]:
    """The plan under those of `tune`'s keywords that are the table's, and the other keywords."""
    rest = {"space" if name == "spaces" else name: value for name, value in arguments.items()}
    overrides = {name: rest.pop(name) for name in Tune.model_fields if name in rest}
    return read_plan(job, **overrides), rest


def job_space(job: Job, plan: TuningPlan) -> tuple[Space, Config]:
    """The space of the parameters that vary, and their defaults.

    Give it a `JobEvaluation`'s job, in which those that would change nothing are held still.
    """
    job = job.with_spaces(plan.space)
    varying = {name: parameter for name, parameter in job.parameters.items() if parameter.varies}
    if not varying:
        raise BadInput(
            "The job has no parameter with more than one value, so there is nothing to tune.",
            "Give one a range or choices under [parameters], or add --space NAME.",
        )
    fixed = {name: p.value for name, p in job.parameters.items() if name not in varying}
    rules = [constraint(text, job.parameters, **fixed) for text in plan.constraints]
    for text in (text for name in plan.space for text in ready_space(name).constraints):
        with suppress(BadInput):  # the job sets one of its parameters under another name
            rules.append(constraint(text, job.parameters, **fixed))
    space = Space(tuple(dimension(name, each) for name, each in varying.items()), tuple(rules))
    return space, {name: parameter.value for name, parameter in varying.items()}
