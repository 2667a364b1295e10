"""From the user's options to the cases that the chip model runs."""

import itertools
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import NamedTuple, Self

from enclavelab.core.errors import BadInput
from enclavelab.core.machine import this_machine
from enclavelab.platforms import Settings, resolve_settings
from enclavelab.platforms.quantities import Value
from enclavelab.research.chip import settings
from enclavelab.research.chip.designs import CLUSTERS, DESIGNS, SOFTWARE, read_design
from enclavelab.research.chip.settings import CHIP, WORKLOADS, Values, defaults, nested
from enclavelab.results.simulation import Result, Simulation

MOST_CASES = 2000
_FEWEST_WORKERS = 4
_CLUSTER = "software.cluster"
_TRANSITION = ("enclave.transition_cycles", "enclave.transitions_per_call")


class ChipWorkload(NamedTuple):
    name: str
    boundary: str
    profile: str | None = None
    operations: int | None = None
    """What the profile's load counted."""

    @property
    def unit(self) -> str:
        if self.profile is None:
            return "requests"
        return "operations" if self.operations else "runs"


@dataclass(frozen=True)
class ChipCase:
    workload: ChipWorkload
    design: str
    workers: int
    point: Values
    values: Values
    """Every setting, with the point's among them."""
    seed: int
    platform: Settings | None

    def request(self, trace: bool = False) -> str:
        """For the model. Two cases with the same request have the same outcome."""
        name, boundary, profile, operations = self.workload
        tables = nested(self.values)
        workload = tables[name] | ({"path": profile, "operations": operations} if profile else {})
        request = {
            "chip": {key: tables[key] for key in nested(defaults(CHIP))},
            "design": read_design(self.design)[0],
            "workers": self.workers,
            "workload": {name: workload},
            "boundary": boundary,
            "seed": self.seed,
            "trace": trace,
            "platform": self.platform.table() if self.platform else None,
        }
        return json.dumps(request)

    @property
    def label(self) -> str:
        point = (f"{name}={value}" for name, value in self.point.items())
        return ", ".join([self.design, f"{self.workers} workers", *point])


@dataclass(frozen=True)
class ChipSetup:
    """What all the cases of one simulation share."""

    given: Values
    platform: Settings | None
    seed: int
    notes: Sequence[str] = ()

    @classmethod
    def read(
        cls,
        chip: Path | str | None,
        cores: int | None,
        overrides: Iterable[str] | Mapping[str, Value],
        platform: Path | str | None,
        seed: int,
    ) -> Self:
        given = settings.read_overrides(overrides)
        if cores is not None:
            count = settings.read_setting("cores", cores)
            if given.setdefault("cores", count) != count:
                raise BadInput("cores is given twice, with different values.", "Keep one of them.")
        if not 0 <= seed < 2**64:
            raise BadInput(f"The seed cannot be {seed}.", "Give a number from 0 to 2^64 - 1.")
        costs = None if platform is None else resolve_settings(platform=platform)
        filed, notes = ({}, []) if chip is None else settings.read_chip(chip)
        setup = cls(filed | given, costs, seed, notes)
        setup._check_free(given)
        return setup

    @property
    def values(self) -> Values:
        return defaults(CHIP) | defaults(WORKLOADS) | self.given

    def cases(
        self,
        workload: ChipWorkload,
        designs: Sequence[str],
        workers: Sequence[int],
        sweep: Mapping[str, Sequence[int | float]],
    ) -> list[ChipCase]:
        """Every combination. Without designs, all; without workers, doublings up to the cores."""
        self._check_free(sweep)
        _check_count(prod(map(len, sweep.values())))
        points = [
            dict(zip(sweep, each, strict=True)) for each in itertools.product(*sweep.values())
        ]
        combinations = [
            (design, count, point)
            for point in points
            for design in dict.fromkeys(designs or self._designs(point))
            for count in workers or _doublings(int((self.values | point)["cores"]))
        ]
        _check_count(len(combinations))
        return [self.case(workload, *combination) for combination in combinations]

    def case(self, workload: ChipWorkload, design: str, workers: int, point: Values) -> ChipCase:
        values = self.values | point
        if cluster := read_design(design)[1]:
            values[_CLUSTER] = cluster
        return ChipCase(workload, design, workers, point, values, self.seed, self.platform)

    def document(
        self, results: list[Result], profile: str | None = None, notes: Sequence[str] = ()
    ) -> Simulation:
        values, chip, workloads = self.values, defaults(CHIP), defaults(WORKLOADS)
        doubt = self.platform and self.platform.platform_doubt()
        return Simulation(
            # A clock that scales reads differently each time.
            machine=this_machine().model_copy(update={"mhz": None}),
            settings=self.platform or resolve_settings(),
            seed=self.seed,
            chip=nested({name: values[name] for name in chip}),
            workloads=nested({name: values[name] for name in workloads}),
            changed={
                name: values[name]
                for name, default in (chip | workloads).items()
                if values[name] != default
            },
            platform=self.platform.platform if self.platform else None,
            profile=profile,
            results=results,
            notes=[*filter(None, [doubt]), *self.notes, *notes],
        )

    def _designs(self, point: Values) -> list[str]:
        """The paper's, less those that need more cores. The user's cluster replaces its three."""
        if _CLUSTER in self.given | point:
            return [SOFTWARE if name in CLUSTERS else name for name in DESIGNS]
        cores = (self.values | point)["cores"]
        return [name for name in DESIGNS if (read_design(name)[1] or 0) < max(cores, 1)]

    def _check_free(self, names: Iterable[str]) -> None:
        for name in names:
            if self.platform and name in _TRANSITION:
                raise BadInput(
                    f"--platform takes the place of {name}.", "Leave out one of the two."
                )


def _doublings(cores: int) -> list[int]:
    fewer = (_FEWEST_WORKERS << step for step in range(cores.bit_length()))
    return [*(count for count in fewer if count < cores), cores]


def _check_count(cases: int) -> None:
    if cases > MOST_CASES:
        raise BadInput(
            f"That is at least {cases:,} cases, and the limit is {MOST_CASES:,}.",
            "Give fewer values to --sweep, --design or --workers.",
        )
