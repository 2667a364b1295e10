"""What a check looks at, and how it words what it finds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from enclavelab.core.nesting import Key, dotted
from enclavelab.core.units import format_size, times
from enclavelab.jobs.root import Root
from enclavelab.platforms import Settings
from enclavelab.profiles import Profile
from enclavelab.profiles.sizing import largest_reservation, threads_per_cpu
from enclavelab.profiles.summary import shared_root
from enclavelab.results import Evidence
from enclavelab.results.finding import Finding, Severity
from enclavelab.runtimes.finding_ids import ReviewId
from enclavelab.runtimes.reading.configuration import RuntimeFile


@dataclass
class Subject:
    file: RuntimeFile
    profiles: Sequence[Profile]
    settings: Settings
    host_bytes: int | None = None
    """The target's RAM and swap, if the user gave them."""
    unchecked: list[str] = field(default_factory=list)

    @property
    def per_cpu(self) -> float:
        return threads_per_cpu(self.profiles)

    @property
    def root(self) -> Root:
        """Where the program's paths resolve."""
        return shared_root(self.profiles)

    @property
    def cwd(self) -> str | None:
        """The job's folder, if its program is on this machine."""
        runs = (profile.run for profile in self.profiles)
        return next((run.cwd for run in runs if self.root.isfile(run.executable)), None)

    def most(self, figure: str) -> int:
        """The largest value of a field of `ProcessUse`, in any process of any profile."""
        return max(int(getattr(one, figure)) for each in self.profiles for one in each.processes)

    def remark(
        self,
        id: str,
        severity: Severity,
        key: str | Key,
        message: str,
        fix: str,
        evidence: Sequence[Evidence] = (),
    ) -> Finding:
        return Finding(
            id=id,
            severity=severity,
            key=dotted(key),
            line=self.file.line(key),
            message=message,
            fix=fix,
            evidence=list(evidence),
        )

    def host_memory(self, key: str, size: int, enclaves: int, fix: str) -> Iterator[Finding]:
        """Without EDMM every page of every live enclave is in the EPC, in RAM or in swap."""
        known = [profile.run.machine.memory_bytes for profile in self.profiles]
        host = self.host_bytes or max(known, default=0)
        epc = int(self.settings.values["epc_bytes"])
        if not host or enclaves * size <= host + epc:
            return
        message = f"The enclave takes {format_size(size)} from the start."
        if enclaves > 1:
            message = (
                f"Each of the {enclaves:,} processes alive at once is an enclave: "
                f"{times(enclaves, size)} = {format_size(enclaves * size)}."
            )
        whose = "RAM and swap" if self.host_bytes else "RAM, if it is like the recording machine"
        yield self.remark(
            ReviewId.HOST_MEMORY,
            "error" if self.host_bytes else "warning",
            key,
            f"{message} The target has {format_size(epc)} of EPC and {format_size(host)} of "
            f"{whose}. Beyond that the kernel ends the program, with only the word 'Killed'.",
            fix + ("" if self.host_bytes else " --memory gives the target's RAM and swap."),
        )

    def paging(self, key: str) -> Iterator[Finding]:
        sizes = (
            (each.sizing.used_bytes, self.settings.epc_room_bytes(each.sizing))
            for each in self.profiles
        )
        used, room = max(sizes, key=lambda pair: pair[0] - pair[1])
        if used > room:
            message = f"The program uses {format_size(used)} and has {format_size(room)} of EPC."
            fix = "It will page. Shrink its caches and pools, or use a larger EPC."
            yield self.remark(ReviewId.EPC_PAGING, "note", key, message, fix)

    def stack(self, key: str, size: int | None, example: str) -> Iterator[Finding]:
        used = self.most("peak_stack_bytes")
        if size is not None and used > size:
            message = f"The main thread's stack grew to {format_size(used)}, and has only "
            fix = f'Set it to "{example.format(2 * used // 2**20 + 1)}".'
            yield self.remark(ReviewId.STACK, "error", key, f"{message}{format_size(size)}.", fix)


def largest_mapping(profile: Profile) -> list[Evidence]:
    """The mapping that sets the size."""
    if not (largest := largest_reservation(profile)):
        return []
    process, mapping = largest
    name = profile.files[mapping.path or process.executable].path or profile.run.executable
    detail = f"its largest mapping is {times(mapping.count, mapping.bytes)}"
    detail += ", only reserved" * (mapping.protection == 0)
    return [Evidence(kind="mapping", name=name, detail=detail)]
