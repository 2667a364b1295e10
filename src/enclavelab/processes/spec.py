"""What to start, and how that is told to the supervisor."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Spec:
    executable: str
    argv: Sequence[str]
    cwd: str
    env: Mapping[str, str]
    stop_seconds: float
    """Between SIGTERM and SIGKILL."""
    cpus: Collection[int] | None = None
    ssbd: bool = False
    own_group: bool = True
    """Whether the program leaves our process group, and with it the terminal."""

    def to_message(self) -> dict[str, Any]:
        """Plain values. Text goes as bytes, since the supervisor's encoding may not be ours."""
        return {
            "executable": os.fsencode(self.executable),
            "argv": [os.fsencode(word) for word in self.argv],
            "cwd": os.fsencode(self.cwd),
            "env": {os.fsencode(k): os.fsencode(v) for k, v in self.env.items() if k},
            "stop_seconds": self.stop_seconds,
            "cpus": None if self.cpus is None else list(self.cpus),
            "ssbd": self.ssbd,
            "own_group": self.own_group,
        }
