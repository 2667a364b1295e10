"""What disabling store bypass costs, from runs with and without it."""

from collections.abc import Sequence

from enclavelab.profiles import StoreBypass


def compared(disabled: Sequence[float], enabled: Sequence[float]) -> StoreBypass:
    """Of each side's user times. Other jobs only add time, so the fastest of each counts."""
    sides = sorted(disabled), sorted(enabled)
    return StoreBypass(
        user_time_ratio=sides[0][0] / sides[1][0],
        noise=max((side[1] / side[0] - 1 for side in sides if len(side) > 1), default=None),
    )
