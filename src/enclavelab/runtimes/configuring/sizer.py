"""Choosing a runtime's values from the most that any of a request's profiles asks of it."""

import math

from enclavelab.core.units import MIB, counted, format_size
from enclavelab.jobs import fields
from enclavelab.profiles import sizing
from enclavelab.profiles.replays import with_values
from enclavelab.results.configuration import Value
from enclavelab.runtimes.configuring.request import Request
from enclavelab.runtimes.interface import Runtime, chosen

# One run rarely takes every path, and a runtime's allocator fragments differently.
_MARGIN = 1.25
_LEAST_SPARE_THREADS = 4


class Sizer:
    """What the program needs on the target, and the values chosen for it so far."""

    def __init__(self, runtime: Runtime, request: Request, stack: int, *, arenas: bool) -> None:
        """`stack` is the runtime's usual size. Only glibc's allocator has `arenas`."""
        self._runtime, self._settings, profiles = runtime, request.settings, request.profiles
        self.values: list[Value] = []
        self.keys: dict[str, fields.Value] = {}
        """Those of the values that stand for settings."""
        self.numbers: dict[str, int] = {}
        """The same, by the setting's name and in its unit."""
        self.stack, self.stack_reason = self._stack(request.most("peak_stack_bytes"), stack)
        settings, rows = with_values(request.settings, stack_bytes=self.stack), []
        per_cpu, cpus = sizing.threads_per_cpu(profiles), sizing.hardware_threads(settings)
        for profile in profiles:
            need = sizing.memory_need(profile, settings, per_cpu=per_cpu, single_arena=not arenas)
            busiest = max(
                sizing.thread_need(profile, cpus, per_cpu=per_cpu).threads, request.threads, 1
            )
            alive = max(profile.sizing.peak_processes, 1)
            threads = sorted(map(sizing.peak_threads, profile.processes), reverse=True)
            mapped = sorted((each.peak_mapped_bytes for each in profile.processes), reverse=True)
            together = busiest + sum(threads[1:alive]), need.mapped_bytes + sum(mapped[1:alive])
            rows.append((busiest, need.mapped_bytes, alive, *together))
        most: list[int] = [max(column) for column in zip(*rows, strict=True)]
        # Of the largest process, and then of as many of the largest as were alive at once.
        self.threads, self.mapped, self.processes, self.all_threads, self.all_mapped = most

    def put(self, key: str, value: fields.Value, reason: str, insecure: bool = False) -> None:
        text = fields.as_text(value)
        self.values.append(Value(key=key, value=text, reason=reason, insecure=insecure))

    def set(self, setting: str, number: int, reason: str) -> None:
        """`put`, by the runtime's key for a setting."""
        key = self._runtime.setting_keys[setting]
        self.numbers[setting], self.keys[key] = number, self._runtime.spelt(setting, number)
        self.put(key, self.keys[key], reason)

    def choice(self, setting: str, otherwise: int, reason: str) -> tuple[int, str]:
        """What the user set, or else `otherwise`; and its reason."""
        number = chosen(self._settings, setting)
        if number is None and setting.endswith("threads"):
            number = int(self._settings.values[setting]) or None  # a platform may have them
        return (otherwise, reason) if number is None else (number, f"The setting {setting}.")

    def knobs(self, **defaults: int) -> None:
        for name, default in defaults.items():
            reason = f"The runtime's default; the setting {name} changes it."
            self.set(name, *self.choice(name, default, reason))

    def memory(self, needed: int, reason: str) -> tuple[int, str]:
        """`needed` with a margin, or what the user set; and its reason."""
        if size := self._settings.values["enclave_bytes"]:
            short = f" It is less than the {format_size(needed)} needed." if size < needed else ""
            return round_up(size), f"The setting enclave_bytes.{short}"
        return with_margin(needed), f"{reason}, and a quarter more."

    def enclave_threads(self) -> tuple[int, str]:
        """For `mn` calls; and the reason."""
        cpus = sizing.hardware_threads(self._settings)
        reason = f"One for each of the program's threads ({self.threads}), up to the target's "
        reason += f"{counted(cpus, 'processor')}."
        return self.choice("ethreads", min(self.threads, cpus), reason)

    def paging_notes(self, beside: int = 0) -> list[str]:
        """For the size that was set, and what the enclave holds `beside` that."""
        size, epc = self.numbers["enclave_bytes"] + beside, self._settings.values["epc_bytes"]
        note = (
            f"{format_size(size)} is more than the {format_size(epc)} of EPC on "
            f"{self._settings.platform}, so the enclave will page if it uses that much."
        )
        return [note] if 0 < epc < size else []

    def _stack(self, deepest: int, usual: int) -> tuple[int, str]:
        size, why = usual, ", which the usual size holds twice over."
        if 2 * deepest > usual:
            size, why = round_up(2 * deepest), "; doubled, since it may go deeper between them."
        seen = f"The main thread's stack reached {format_size(deepest)} at a syscall"
        return self.choice("stack_bytes", size, seen + why)


def with_margin(size: int) -> int:
    return round_up(size * _MARGIN)


def with_spare(threads: int) -> int:
    return max(math.ceil(threads * _MARGIN), threads + _LEAST_SPARE_THREADS)


def round_up(size: float) -> int:
    return max(math.ceil(size / MIB), 1) * MIB
