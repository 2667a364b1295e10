"""The sensitive part in full: what was recorded, then what was given, then what is assumed."""

from collections.abc import Iterator

from enclavelab.core.errors import BadInput
from enclavelab.core.units import format_count, format_size
from enclavelab.predict.advice.porting.sensitive import Sensitive
from enclavelab.profiles import Profile
from enclavelab.profiles.summary import EcallUse
from enclavelab.results import Prediction
from enclavelab.results.porting import Origin, Partition

# A figure that was given contradicts the recorded one if they differ by more than this factor.
_AGREEMENT = 1.25


def working_set_bytes(profile: Profile) -> int:
    return max(profile.sizing.used_bytes, 1)


def called(profile: Profile) -> list[EcallUse]:
    """The recorded symbols that have calls."""
    return [use for use in profile.totals.ecalls if use.calls]


def partition(profile: Profile, prediction: Prediction, given: Sensitive) -> Partition:
    _refuse_if_too_large(profile, given)
    totals, working_set = profile.totals, working_set_bytes(profile)
    origins: dict[str, Origin] = {
        name: "assumed" if value is None else "given" for name, value in vars(given).items()
    }
    if used := called(profile):
        origins |= {"share": "recorded", "ecall_rate": "recorded"}
        share = min(sum(use.cpu_ns for use in used) / max(totals.user_ns + totals.kernel_ns, 1), 1)
        rate = sum(use.calls for use in used) / native_seconds(prediction)
        syscall_share = min(sum(use.syscalls for use in used) / max(totals.syscalls, 1), 1)
    else:
        share = min((given.bytes or 0) / working_set, 1) if given.share is None else given.share
        rate, syscall_share = given.ecall_rate or 0, share
    return Partition(
        bytes=given.bytes or round(share * working_set),
        share=share,
        ecall_rate=rate,
        syscall_share=syscall_share,
        symbols=list(dict.fromkeys(use.symbol for use in used)),
        origins=origins,
    )


def native_seconds(prediction: Prediction) -> float:
    """The time base of `--ecall-rate`."""
    return max(prediction.native.seconds, 1e-9)


def assumptions(profile: Profile, part: Partition) -> Iterator[str]:
    missing = {name for name, origin in part.origins.items() if origin == "assumed"}
    if {"bytes", "share"} <= missing:
        yield (
            "the sensitive part takes next to no time or memory, the best case for a port "
            "(--sensitive-share, --sensitive-bytes)"
        )
    elif "bytes" in missing:
        yield "its share of the working set is its share of the time (--sensitive-bytes)"
    elif "share" in missing:
        yield "its share of the time is its share of the working set (--sensitive-share)"
    if "ecall_rate" in missing:
        yield "next to no ECALLs, the best case for a port (--ecall-rate or --ecall)"
    if not part.symbols and part.share:
        yield "it makes syscalls as often as the rest of the program (--ecall counts them)"
    if profile.threads > 1:
        yield "the sensitive work is spread evenly over the busy threads"


def contradictions(profile: Profile, part: Partition, given: Sensitive) -> Iterator[str]:
    if part.symbols:
        for flag, said, recorded, show in (
            ("--sensitive-share", given.share, part.share, _percent),
            ("--ecall-rate", given.ecall_rate, part.ecall_rate, format_count),
        ):
            if said is not None and max(said, recorded) > _AGREEMENT * min(said, recorded):
                yield (
                    f"{flag} {show(said)} contradicts the {show(recorded)} recorded for "
                    f"{', '.join(part.symbols)}. The recorded figure is used."
                )
    working_set = working_set_bytes(profile)
    if part.bytes > _AGREEMENT * working_set:
        yield (
            f"--sensitive-bytes {format_size(part.bytes)} is more than the "
            f"{format_size(working_set)} that the program used, and only that much is priced."
        )
    if part.share == 1 and part.bytes * _AGREEMENT < working_set:
        yield (
            "All of the CPU time is sensitive, but only "
            f"{format_size(part.bytes)} of the {format_size(working_set)} that the program used. "
            "The rest is priced as unprotected memory, which the enclave reaches into."
        )


def _percent(share: float) -> str:
    return f"{share * 100:.3g}%"


def _refuse_if_too_large(profile: Profile, given: Sensitive) -> None:
    sizing = profile.sizing
    mapped = max(sizing.peak_mapped_bytes * sizing.peak_processes, working_set_bytes(profile))
    if given.bytes and given.bytes > mapped:
        raise BadInput(
            f"--sensitive-bytes is {format_size(given.bytes)}, but the program maps no more than "
            f"{format_size(mapped)}.",
            "Give a smaller size, or record the program with its real data.",
        )
