"""The arguments of commands that work from a job or its profile, checked before anything runs."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from enclavelab.cli import options
from enclavelab.cli.declaring import option
from enclavelab.cli.outputs import Outputs, announce_private_profile
from enclavelab.core.errors import BadInput

if TYPE_CHECKING:
    from enclavelab.jobs import Job
    from enclavelab.platforms import SettingOptions, Settings


@dataclass(frozen=True)
class SourceFlags(options.JobFlags):
    """What `predict` and `advise` work from."""

    HEADING = ""

    profile: str | None = option("--profile FILE", "Use this profile instead of running a job.")
    output: str | None = option("--output -o FILE", "Keep the job's profile, to use again.")
    ssbd: bool = options.SSBD
    manifest: str | None = options.MANIFEST
    define: list[str] | None = options.DEFINE

    def open(
        self, flags: options.SettingFlags, outputs: Outputs
    ) -> tuple["Job | str", "Settings", dict[str, Any]]:
        """The job or the profile, the settings, and the keywords that both functions take."""
        from enclavelab.runtimes.registry import runtime_of_file

        source, chosen = job_or_profile(self, self.profile, self.output), flags.chosen()
        settings = settings_for(source, chosen)
        outputs.check(self.profile, self.output, what="profile")
        outputs.check(self.manifest, what="manifest")
        outputs.check_words(flags.platform, *self.job or ())
        path, variables = self.manifest, options.assignments("-D", self.define)
        if variables and path is None:
            raise BadInput("-D gives a manifest's variable a value.", "Add --manifest FILE.")
        keywords = {
            "ssbd": self.ssbd,
            "keep_profile": self.output,
            "output": outputs.target_output,
            "manifest": None if path is None else runtime_of_file(path).read(path, variables),
        }
        return source, settings, keywords


def job_or_profile(given: options.JobFlags, profile: str | None, output: str | None) -> "Job | str":
    """The job to record, or else the path of the profile."""
    from enclavelab.profiles import is_profile

    job, flags = given.job, given.typed()
    if profile is not None and (job or flags or output):
        extra = "a job" if job else flags[0][0] if flags else "-o"
        raise BadInput(
            f"--profile replays a finished recording, so it cannot go with {extra}.",
            "Leave out one of the two.",
        )
    if job and is_profile(job[0]):
        raise BadInput(f"{job[0]} is a profile, not a job.", f"Write --profile {job[0]}.")
    source = profile or given.read()
    if output and not isinstance(source, str):
        announce_private_profile(source, output)
    return source


def settings_for(source: "Job | str | None", chosen: "SettingOptions") -> "Settings":
    """What the options chose, over what a job's parameters stand for."""
    from enclavelab.jobs import Job
    from enclavelab.jobs.settings import job_settings
    from enclavelab.profiles import open_profile

    if isinstance(source, str) and chosen.mounts and open_profile(source).run.image:
        chosen.require_absolute_mounts()
    return job_settings(source, chosen) if isinstance(source, Job) else chosen.resolve()
