"""Why a symbol that `--ecall` named has no calls in a profile."""

from pathlib import PurePath

from enclavelab.core.errors import BadInput, nearest
from enclavelab.core.units import format_count
from enclavelab.profiles.summary import EcallUse, Profile
from enclavelab.profiles.symbols import exported_functions


def ecall_problems(profile: Profile) -> list[BadInput]:
    """One for each named symbol that was never called, or never while the load ran."""
    pairs = zip(profile.totals.ecalls, profile.whole.ecalls, strict=False)
    return [_problem(profile, whole) for used, whole in pairs if not used.calls]


def ecall_library(profile: Profile, use: EcallUse) -> str:
    """The name of the file that defines the symbol."""
    known = 0 < use.path < len(profile.files)
    return PurePath(profile.files[use.path].path).name if known else "a library"


def _problem(profile: Profile, whole: EcallUse) -> BadInput:
    symbol, library = whole.symbol, ecall_library(profile, whole)
    if whole.calls:
        return BadInput(
            f"'{symbol}' was never called while the load ran, only before or after it "
            f"(calls: {format_count(whole.calls)}).",
            "Use a load that reaches it: for a TLS handshake, one that opens new connections.",
        )
    if not whole.path:
        return _undefined(profile, symbol)
    if whole.is_data:
        return BadInput(
            f"'{symbol}' in {library} is data, not a function.", "Name a function that uses it."
        )
    return BadInput(
        f"'{symbol}' is in {library}, but was never called.",
        "Name the function that its users call. A call from within the library, or from another "
        "named function, may not count.",
    )


def _undefined(profile: Profile, symbol: str) -> BadInput:
    programs = {process.executable for process in profile.processes}
    mapped = [
        file.path
        for index, file in enumerate(profile.files)
        if file.executed and index not in programs
    ]
    if not mapped:
        return BadInput(
            f"'{symbol}' cannot be recorded: {PurePath(profile.run.executable).name} is "
            "statically linked, and loaded no library.",
            "Link the function's library dynamically, or give advise an --ecall-rate instead.",
        )
    files = map(profile.root.host, mapped)
    near = nearest(symbol, {name for path in files for name in exported_functions(path)})
    return BadInput(
        f"No library that the program loaded defines '{symbol}'.",
        f"Did you mean '{near}'?"
        if near and near != symbol
        else "Name one as 'nm -D LIBRARY' lists it. The program's own functions cannot be named.",
    )
