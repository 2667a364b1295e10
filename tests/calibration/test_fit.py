"""The fit and the search for the EPC's end, on synthetic times."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from enclavelab.core.units import GIB, MIB
from enclavelab.measure.calibration.fitting import FitRow, find_cliff, fit


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.floats(0.01, 1e8), min_size=1, max_size=6), st.integers(0, 1000))
def test_constants_of_any_scale_are_recovered_despite_a_disturbed_round(constants, seed):
    generator, size = np.random.default_rng(seed), len(constants)
    shares = np.vstack([np.eye(size), np.ones(size)]) + generator.uniform(0, 0.1, (size + 1, size))
    rows = []
    for slopes in 1e4 * shares / constants:
        rounds = (500 + slopes @ constants) * generator.uniform(0.995, 1.005, 7)
        rounds[generator.integers(7)] *= 5
        rows.append(FitRow(500, slopes, list(rounds)))
    for estimate, constant in zip(fit(rows, [0] * size), constants, strict=True):
        assert estimate.value == pytest.approx(constant, rel=0.03)
        assert 0 <= estimate.low <= estimate.value <= estimate.high


def test_a_constant_that_cannot_be_told_apart_keeps_its_default():
    rows = [FitRow(0, [1, 2, 0], [30] * 3), FitRow(0, [2, 4, 0], [60] * 3)]
    first, twin, unused = fit(rows, [99, 5, 7])
    assert (first.value, twin, unused) == (pytest.approx(20), None, None)


def test_a_cost_is_never_negative():
    assert fit([FitRow(0, [1], [-5, -4, -6])], [1])[0].value == 0


def test_the_range_follows_the_scatter():
    (estimate,) = fit([FitRow(0, [2], [160, 180, 200, 220, 240])], [0])
    assert (estimate.low, estimate.value, estimate.high) == pytest.approx((80, 100, 120))


@given(st.integers(20 * MIB, GIB))
@settings(derandomize=True)
def test_the_cliff_is_bracketed_although_every_first_sweep_is_disturbed(epc):
    seen = set()

    def page_ns(size):
        disturbed = size not in seen
        seen.add(size)
        return 9000 if size > epc or disturbed else 80

    fits, faults = find_cliff(page_ns, 2 * GIB)
    assert fits <= epc < faults <= max(1.03 * fits, fits + MIB)


def test_the_search_stays_within_the_memory_allowed():
    sizes = []
    assert find_cliff(lambda size: sizes.append(size) or 80, 300 * MIB) == (300 * MIB, None)
    assert max(sizes) == 300 * MIB
