"""The memory in use, as both a profile and a prediction state it."""

from typing import TYPE_CHECKING


class WorkingSets:
    """For a model that has these two fields."""

    if TYPE_CHECKING:
        working_set_bytes: int
        total_working_set_bytes: int

    @property
    def used_bytes(self) -> int:
        """The working set of all the processes alive at once, and at least the largest one's."""
        return max(self.total_working_set_bytes, self.working_set_bytes)
