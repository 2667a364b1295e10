"""Whether a program will run, as far as its profiles can tell."""

from collections.abc import Sequence

from enclavelab.platforms import Settings
from enclavelab.profiles import Profile
from enclavelab.results.finding import Finding
from enclavelab.results.verdict import Verdict
from enclavelab.runtimes.interface import Runtime
from enclavelab.runtimes.reading.configuration import RuntimeFile


def judge(
    profiles: Sequence[Profile],
    settings: Settings,
    runtime: Runtime,
    file: RuntimeFile | None = None,
) -> tuple[Verdict, list[Finding]]:
    """Under `file`, or else under the configuration that `configure` would write."""
    return "unsure", []
