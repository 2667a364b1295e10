"""The calling modes, and a configuration that the search tries."""

from dataclasses import dataclass

from enclavelab.platforms import Calling, Settings

RESPONDERS: dict[Calling, str] = {
    "exitless": "responders",
    "switchless": "responders",
    "mn": "sthreads",
}
"""The setting that counts a mode's responders."""
CAN_HANG = ("exitless", "mn")

_SHARED_MEMORY = "calls pass through memory that the host can watch and time"
CAVEATS: dict[Calling, str] = {
    "exitless": "{runtime} marks exitless calls insecure, and not for production.",
    "switchless": f"It weakens security: {_SHARED_MEMORY}.",
    "mn": f"It weakens security: {_SHARED_MEMORY}.",
}


@dataclass(frozen=True)
class Candidate:
    calling: Calling
    threads: int
    edmm: bool
    responders: int | None = None

    def applied(self, settings: Settings) -> Settings:
        values = {"edmm": float(self.edmm)}
        if self.responders is not None:
            values[RESPONDERS[self.calling]] = self.responders
        changed = {"calling": self.calling, "values": settings.values | values}
        return settings.model_copy(update=changed)

    def options(self) -> list[str]:
        words = ["--calling", self.calling]
        if self.responders is not None:
            words += ["--set", f"{RESPONDERS[self.calling]}={self.responders}"]
        return words + (["--set", "edmm=true"] if self.edmm else [])
