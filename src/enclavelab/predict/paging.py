"""Paging policies side by side, on one profile."""

from collections.abc import Callable, Iterator, Sequence

from enclavelab.core.errors import BadInput, suggest
from enclavelab.core.units import PAGE_BYTES
from enclavelab.platforms import Settings
from enclavelab.platforms.paging import AUTO, known_policies, policy_of, what_if
from enclavelab.profiles import Profile
from enclavelab.profiles.bill import Bill
from enclavelab.profiles.replay import Replay
from enclavelab.profiles.replays import run_all, with_values
from enclavelab.results.prediction import Paging

_FEW_PAGES = 32


def read_policies(names: Sequence[str], settings: Settings) -> list[str]:
    """Each policy once, with `all` spelt out."""
    known, policies = known_policies(), list[str]()
    for name in [names] if isinstance(names, str) else names:
        if name != "all" and name not in known:
            raise BadInput(f"There is no paging policy '{name}'.", suggest(name, [*known, "all"]))
        policies += [each for each in known if each != AUTO] if name == "all" else [name]
    if policies and not settings.technology.has_epc:
        raise BadInput(
            f"Nothing is paged in {settings.technology.a_place}.",
            "Leave out --paging.",
        )
    return list(dict.fromkeys(policies))


def compare_policies(
    profile: Profile,
    settings: Settings,
    policies: Sequence[str],
    native: Replay,
    progress: Callable[[float], None],
) -> list[Paging]:
    if not policies:
        return []
    numbers = [float(known_policies().index(name)) for name in policies]
    cases = [(with_values(settings, paging_policy=number), False) for number in numbers]
    return [
        Paging(
            policy=name,
            faults=round(replay.bill.epc_faults),
            first_uses=_first_uses(replay.bill),
            evictions=round(replay.bill.pages.evictions),
            load_backs=round(replay.bill.pages.load_backs),
            slowdown=replay.elapsed_ns / native.elapsed_ns if native.elapsed_ns else 1,
        )
        for name, replay in zip(policies, run_all(profile, cases, progress), strict=True)
    ]


def _first_uses(bill: Bill) -> int:
    return round(bill.pages.load_backs - bill.read_aheads - bill.epc_faults)


def paging_warnings(
    profile: Profile, settings: Settings, policies: Sequence[str], bill: Bill
) -> Iterator[str]:
    chosen = policy_of(settings)
    if not settings.technology.has_epc:
        return
    yield from what_if([chosen, *policies])
    sampling, epc_bytes = profile.sampling, settings.values["epc_bytes"]
    if {chosen, *policies} == {AUTO} or not bill.epc_faults:
        return
    if not sampling.is_traced:
        yield (
            "The profile holds no trace of page faults, so the paging policies ran on one made up "
            "from its reuse distances, which hides hot pages and many scans. Record it again."
        )
    elif (held := epc_bytes // PAGE_BYTES // max(sampling.one_in, 1)) < _FEW_PAGES:
        yield (
            f"The recording is so thinly sampled that the EPC holds {held:.0f} of its pages, so "
            "small differences between paging policies mean nothing."
        )
