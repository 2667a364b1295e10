"""The ids of the reasons to doubt a measurement. The reference prints these words."""

from enum import StrEnum


class MeasurementId(StrEnum):
    """`run`, `bench` and `tune` give these as reasons to doubt their figures."""

    NOISE = "noise"
    """Run time or throughput varies by over 10% between runs. Stop other programs, or raise
    `--runs`."""
    DRIFT = "drift"
    """Run time or throughput rose or fell steadily, by over 5% from the first run to the last.
    Something is still warming up, growing or overheating."""
    SHORT = "short"
    """A run takes under 50 ms, so starting the program is much of what is timed. Give it more
    work."""
    OVERSUBSCRIBED = "oversubscribed"
    """The program's threads, the responders and the load's threads outnumber the cores, so busy
    ones take turns. Use fewer threads or more cores."""
    NO_THROUGHPUT = "no-throughput"
    """The load gave no throughput, so its run time is compared. If it runs for a fixed time, add
    `--metric throughput=REGEX`."""
    INCOMPLETE = "incomplete"
    """A run gave a warning, such as that the backend could not see all that the job did."""
    DATA_CHANGED = "data-changed"
    """In `tune`, the job's files changed during the study, though not in its first run. Unless the
    job did that itself, the trials do not compare, so add `--fresh`."""
