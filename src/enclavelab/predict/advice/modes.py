"""The calling modes that each runtime has, and how to ask for a candidate."""

from dataclasses import dataclass

from enclavelab.platforms import Calling, Runtime, Settings

AVAILABLE: dict[Runtime, tuple[Calling, ...]] = {
    "gramine": ("exit", "exitless"),
    "scone": ("exit", "mn"),
    "sdk-port": ("exit", "switchless"),
    "vm": ("exit",),
}
RESPONDERS: dict[Calling, str] = {
    "exitless": "responders",
    "switchless": "responders",
    "mn": "sthreads",
}
"""The setting that counts a mode's responders."""
CAN_HANG = ("exitless", "mn")

_SHARED_MEMORY = "calls pass through memory that the host can watch and time"
CAVEATS: dict[Calling, str] = {
    "exitless": "Gramine marks exitless calls insecure, and not for production.",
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

    def manifest(self, given: Settings) -> dict[str, int | bool | str]:
        """Gramine's keys, for a manifest that now has the `given` settings."""
        if given.runtime != "gramine":
            return {}
        keys: dict[str, int | bool | str] = {"sgx.edmm_enable": self.edmm}
        if self.edmm:
            keys["sgx.use_exinfo"] = True
        if self.calling == "exitless" and self.responders:
            keys["sgx.insecure__rpc_thread_num"] = self.responders
        elif given.calling == "exitless":
            keys["sgx.insecure__rpc_thread_num"] = 0
        return keys


def searched(settings: Settings) -> list[Calling]:
    """The runtime's own modes, and the one asked for."""
    return list(dict.fromkeys([*AVAILABLE[settings.runtime], settings.calling]))


def why_unavailable(settings: Settings) -> str | None:
    if settings.calling in AVAILABLE[settings.runtime]:
        return None
    reason = (
        "is a research design that no runtime ships"
        if settings.calling == "sse-software"
        else f"is not a mode of {settings.runtime}"
    )
    return f"{settings.calling} {reason}, so it is shown but never chosen."
