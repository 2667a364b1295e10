"""The next command worth trying after a prediction."""

from dataclasses import dataclass, field

from enclavelab.core.errors import EnclavelabError
from enclavelab.core.secret_rules import MASK
from enclavelab.core.secrets import inherited_secrets, marked, redact_command
from enclavelab.platforms.catalog import technologies
from enclavelab.results import Prediction

_SMALL_SLOWDOWN = 1.15


@dataclass(frozen=True)
class Invocation:
    """How a prediction was asked for."""

    job: list[str]
    """The arguments that name the job; empty if only its profile was given."""
    profile: str | None = None
    options: list[tuple[str, str]] = field(default_factory=list)
    """The flags that chose the settings, each with its value."""


def next_step(prediction: Prediction, asked: Invocation) -> tuple[str, list[str]]:
    """What to try, and the command that does."""
    reason, change = _suggestion(prediction, can_record=bool(asked.job) and _can_measure_ssbd())
    replaced = {_subject(*option) for option in zip(change[::2], change[1::2], strict=False)}
    kept = [
        word for option in asked.options if _subject(*option) not in replaced for word in option
    ]
    reuse = asked.profile is not None and change != ["--ssbd"]
    source = ["--profile", str(asked.profile)] if reuse else asked.job
    command = ["enclavelab", "predict", *kept, *change, *source]
    shown = redact_command(marked(command, inherited_secrets()))
    return reason if shown == command else f"{reason} (fill in each {MASK})", shown


def _can_measure_ssbd() -> bool:
    from enclavelab.processes.spec import check_store_bypass_control

    try:
        check_store_bypass_control()
    except EnclavelabError:
        return False
    return True


def _subject(flag: str, value: str) -> tuple[str, str]:
    return flag, value.rpartition("=")[0] if flag in ("--set", "--mount") else ""


def _suggestion(prediction: Prediction, can_record: bool) -> tuple[str, list[str]]:
    added, values = prediction.added_cpu_seconds, prediction.settings.values
    cause = max(added, key=added.__getitem__)
    small = prediction.slowdown.estimate < _SMALL_SLOWDOWN
    if fixes := [finding for finding in prediction.findings if finding.options]:
        fix = min(fixes, key=lambda finding: (not finding.breaks, bool(finding.security)))
        risk = ", which weakens security" if fix.security else ""
        return f"See it with the fix for {fix.id}{risk}", fix.options
    if not prediction.settings.technology.has_enclave:
        # Not SGX: nothing here says that the program would run there.
        own = prediction.settings.technology
        other = next(t for t in technologies().values() if not t.has_enclave and t != own)
        return f"Compare with {other.title}", ["--platform", other.name]
    if (small or cause == "store_bypass") and can_record and not prediction.store_bypass_measured:
        return "Measure the cost of store bypass, to narrow the range", ["--ssbd"]
    if prediction.calling != "exit" and (cause == "polling" or small):
        return "Compare with ordinary exits, which need no polling", ["--calling", "exit"]
    mode = prediction.settings.runtime_model.calling_without_exits
    if cause in ("transitions", "traps") and prediction.calling == "exit" and mode and not small:
        return f"Try {mode} calls, which use more cores and weaken security", ["--calling", mode]
    can_use_edmm = values["sgx2"] and not (values["edmm"] or values["preheat"])
    if cause == "fork" and can_use_edmm:
        return "Try EDMM, which forks sooner but maps memory more slowly", ["--set", "edmm=true"]
    if cause == "edmm":
        return "Try an enclave that has all its pages from the start", ["--set", "edmm=false"]
    if prediction.platform != "sapphire-rapids":
        return "Compare with a recent server", ["--platform", "sapphire-rapids"]
    if cause == "paging":
        return "Try twice the EPC", ["--epc", f"{int(values['epc_bytes']) >> 19}M"]
    return "Compare with the previous generation", ["--platform", "ice-lake"]
