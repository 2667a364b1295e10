"""A task that no node lived to finish."""

from enclavelab.core.errors import JobFailed


class TaskLost(JobFailed):
    """Raised by `Nodes.wait` once a task has had its attempts. The other tasks go on."""

    def __init__(self, key: int, node: str, attempts: int, why: str) -> None:
        super().__init__(
            f"A run was lost {attempts} times, the last because {why}.",
            "If the job uses up a node's memory, narrow its parameters.",
        )
        self.key, self.node = key, node
