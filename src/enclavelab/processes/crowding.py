"""How much of the machine other jobs take."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

# The kernel counts in hundredths of a second, so a shorter stretch shows too little.
_SHORTEST_SECONDS = 0.15
# This share of the machine counts as idle, or else a job that fills it would seem crowded by
# the least other work.
_SLACK = 0.1


class Usage(NamedTuple):
    """Seconds so far, on the processors that this process may use."""

    at: float
    busy: float
    """It includes what the hypervisor gave to other guests."""
    idle: float
    ours: float

    @classmethod
    def now(cls) -> Self:
        text = ""
        with suppress(OSError):
            text = Path("/proc/stat").read_text()
        names, busy, idle = {f"cpu{number}" for number in os.sched_getaffinity(0)}, 0, 0
        for words in (line.split(maxsplit=9) for line in text.splitlines()):
            if len(words) > 8 and words[0] in names:
                user, nice, system, resting, iowait, irq, softirq, steal = map(int, words[1:9])
                busy += user + nice + system + irq + softirq + steal
                idle += resting + iowait
        hertz = os.sysconf("SC_CLK_TCK")
        return cls(time.monotonic(), busy / hertz, idle / hertz, time.process_time())

    def crowding(self, later: "Usage", job_seconds: float = 0) -> float | None:
        """Of the processor time that a job left until `later`, the share that others took."""
        seconds, busy, idle, ours = (after - was for was, after in zip(self, later, strict=True))
        if seconds < _SHORTEST_SECONDS or busy + idle <= 0:
            return None
        others = max(busy - ours - job_seconds, 0)
        return others / (others + max(idle, 0) + _SLACK * (busy + idle))
