"""Recording real programs, and asking what is found in them."""

from collections.abc import Callable
from functools import cache

import pytest

from enclavelab.jobs import Job, Launch, Target
from enclavelab.platforms import resolve_settings
from enclavelab.predict import predict
from enclavelab.profiles import Profile
from enclavelab.profiles.recording import record
from enclavelab.results import Finding


@pytest.fixture(scope="session")
def recorded(tmp_path_factory) -> Callable[..., Profile]:
    """`recorded(*command, env={...})` records a command once, in a folder of its own."""

    @cache
    def once(command: tuple[str, ...], env: tuple[tuple[str, str], ...]) -> Profile:
        folder = tmp_path_factory.mktemp("finding")
        job = Job(target=Target(command=list(command), cwd=str(folder), env=dict(env)))
        return record(job, folder / "job.profile", launch=Launch(output="capture"))

    return lambda *command, env=None: once(tuple(map(str, command)), tuple((env or {}).items()))


@pytest.fixture(scope="session")
def found() -> Callable[..., dict[str, Finding]]:
    """`found(profile, **options)` gives the findings by id. See `resolve_settings` for options."""

    def findings(profile: Profile, **options) -> dict[str, Finding]:
        prediction = predict(profile, resolve_settings(**options))
        return {finding.id: finding for finding in prediction.findings}

    return findings
