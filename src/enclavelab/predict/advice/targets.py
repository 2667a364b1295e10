"""The user's settings, carried to another platform or runtime."""

from collections.abc import Iterator

from enclavelab.platforms import (
    DEFAULT_PLATFORM,
    Settings,
    load_platform,
    platform_names,
    resolve_settings,
    specs,
)
from enclavelab.platforms.catalog import runtime_models, technologies
from enclavelab.platforms.conflicts import ONLY_IN_ENCLAVES
from enclavelab.profiles import Profile
from enclavelab.profiles.replays import with_values
from enclavelab.runtimes.registry import all_runtimes, runtime_for


def on_platforms(profile: Profile, settings: Settings) -> dict[str, Settings]:
    """The target, then the default platform, and then the other built-in ones."""
    names = dict.fromkeys([settings.platform, DEFAULT_PLATFORM, *platform_names()])
    return {
        name: settings if name == settings.platform else _moved(profile, settings, name)
        for name in names
    }


def on_technologies(settings: Settings, platforms: dict[str, Settings]) -> Iterator[Settings]:
    """Each technology's first platform, under each of its runtimes that can get a sure verdict.

    The target is among them whatever its runtime, as `settings` itself.
    """
    judged = [
        runtime_models()[runtime.model]
        for runtime in all_runtimes()
        if runtime.owns_model
        and (runtime.trial_rules or runtime.runs_everything or runtime is runtime_for(settings))
    ]
    for technology in technologies().values():
        there = next((each for each in platforms.values() if each.technology == technology), None)
        for model in judged:
            if there and model.technology.has_enclave == technology.has_enclave:
                yield there if model.name == there.runtime else _under(there, model.name)


def _moved(profile: Profile, settings: Settings, name: str) -> Settings:
    """With its own costs and EPC, and the target's cores."""
    there = resolve_settings(platform=load_platform(name), host=settings.host)
    same_kind = there.technology.has_enclave == settings.technology.has_enclave
    kept = {
        setting: settings.values[setting]
        for setting in settings.overridden
        if setting in settings.values
        and specs()[setting].group != "platform"
        and (there.technology.has_enclave or setting not in ONLY_IN_ENCLAVES)
    }
    kept |= {setting: settings.values[setting] for setting in ("cores", "smt", "cpu_speed")}
    if not there.values["sgx2"]:
        kept.pop("edmm", None)
    changes = {"runtime": settings.runtime, "calling": settings.calling} if same_kind else {}
    changes_too = {"mounts": settings.mounts, "overridden": tuple(kept)}
    there = with_values(there, **kept).model_copy(update=changes | changes_too)
    measured = profile.run.store_bypass
    if measured and there.technology.disables_store_bypass:
        return there.with_store_bypass(measured.user_time_ratio, measured.noise)
    return there


def _under(settings: Settings, runtime: str) -> Settings:
    """An enclave's size and a calling mode suit only the runtime that they were given for."""
    given = tuple(name for name in settings.overridden if name not in ("enclave_bytes", "calling"))
    changes = {"runtime": runtime, "calling": "exit", "overridden": given}
    return with_values(settings, enclave_bytes=0).model_copy(update=changes)
