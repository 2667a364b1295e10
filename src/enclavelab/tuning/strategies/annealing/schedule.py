"""The temperature, the Boltzmann criterion and the two stopping rules (section 6.1)."""

import math
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from enclavelab.core.errors import BadInput
from enclavelab.tuning.strategies.interface import Setup
from enclavelab.tuning.strategies.options import between, whole

OPTIONS = {
    "steps": "The most steps, k_max. By default the budget, or 10,000 without one.",
    "patience": "The rejections since the last improvement that end it. By default 3% of steps.",
    "acceptance": "The chance that the first temperature accepts a usual bad move (0.98).",
    "probes": "The moves from which the first temperature is worked out (10).",
    "cooling": "The last temperature divided by the first (0.00001).",
    "initial_temperature": "The first temperature in the objective's unit, in place of probes.",
    "final_temperature": "The last temperature in the objective's unit, in place of cooling.",
}

_PAPERS_STEPS = 10_000
_PATIENCE_SHARE = 0.03
_LEAST_PATIENCE = 20


@dataclass
class Rules:
    steps: int
    """k_max."""
    patience: int
    """rej_max."""
    acceptance: float
    probes: int
    cooling: float
    initial_temperature: float | None
    final_temperature: float | None


def read_rules(setup: Setup, runs: int = 1) -> Rules:
    """For each of `runs` independent runs that share the budget."""
    options = setup.options
    budgeted = math.ceil((setup.budget - 1) / runs) if setup.budget else _PAPERS_STEPS
    steps = whole(options, "steps", max(budgeted, 1))
    # 3% of a small budget would end the search before it had seen its own neighbourhood.
    neighbours = sum(len(dimension.values) - 1 for dimension in setup.space.dimensions)
    floor = min(max(neighbours, _LEAST_PATIENCE), round(_PATIENCE_SHARE * _PAPERS_STEPS))
    first = between(options, "initial_temperature", 0, math.inf)
    last = between(options, "final_temperature", 0, math.inf)
    if first and last and last > first:
        raise BadInput(
            "The option final_temperature is above initial_temperature.", "Make it the lower."
        )
    return Rules(
        steps=steps,
        patience=whole(options, "patience", max(round(_PATIENCE_SHARE * steps), floor)),
        acceptance=between(options, "acceptance", 0, 1) or 0.98,
        probes=whole(options, "probes", min(10, max(steps // 5, 2))),
        cooling=between(options, "cooling", 0, 1) or 1e-5,
        initial_temperature=first,
        final_temperature=last,
    )


class Schedule:
    """The step k, the temperature T and the rejection count rej, which workers may share."""

    def __init__(self, rules: Rules, random: np.random.Generator) -> None:
        self.rules = rules
        self.steps = 0
        self.rejections = 0
        self.initial_temperature = rules.initial_temperature
        self._random = random
        self._probes: list[float] = []

    @property
    def temperature(self) -> float:
        """Equation 3. It is infinite until the probe moves have been made."""
        first, last = self.initial_temperature, self.rules.final_temperature
        if first is None:
            return math.inf
        ratio = min(last / first, 1) if last else self.rules.cooling
        return first * math.pow(ratio, min(self.steps / self.rules.steps, 1))

    @property
    def converged(self) -> bool:
        return self.rejections >= self.rules.patience

    def accepts(self, held: float | None, offered: float | None) -> bool:
        """Equation 1. A failure never replaces a state, and any score replaces a failure."""
        if offered is None or held is None:
            return offered is not None
        if offered >= held:
            return True
        temperature = self.temperature
        return temperature > 0 and self._random.random() <= math.exp((offered - held) / temperature)

    def step(self, held: float | None, offered: float | None) -> bool:
        """Judge one move, and cool. A worse state that is accepted leaves rej as it was."""
        accepted = self.accepts(held, offered)
        if not accepted:
            self.rejections += 1
        elif held is not None and offered is not None:
            if offered >= held:
                self.rejections = 0
            self._probe(abs(held - offered))
        self.steps += 1
        return accepted

    def _probe(self, difference: float) -> None:
        """Equation 2. A good move is a bad one taken backwards, so both kinds count."""
        if self.initial_temperature is None and difference > 0:
            self._probes.append(difference)
            if len(self._probes) >= self.rules.probes:
                self.initial_temperature = fmean(self._probes) / -math.log(self.rules.acceptance)
