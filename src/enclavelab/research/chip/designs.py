"""The designs by name."""

import re

from enclavelab.core.errors import BadInput, suggest
from enclavelab.core.units import counted

SOFTWARE = "sse-software"
CLUSTERS = tuple(f"{SOFTWARE}-{workers}-1" for workers in (1, 3, 7))
WITH_ENGINES = ("sse-oncpu", "sse-oncpu-nhp", "sse-offcpu")
DESIGNS = ("bl", "ex-b", "ex-l", *CLUSTERS, *WITH_ENGINES)
"""Those of the paper. `sse-software` alone takes its cluster from `software.cluster`."""

_MEANINGS = {
    "bl": "No enclave: the baseline.",
    "ex-b": "Exit-based: a worker leaves the enclave for each call.",
    "ex-l": "Exit-less: each worker hands its calls to a responder thread of its own.",
    SOFTWARE: "One core of each cluster answers the calls of {} in it.",
    "sse-oncpu": "A small extra core, an engine, answers calls from within the worker's tile.",
    "sse-oncpu-nhp": "As sse-oncpu, with a smaller L2 cache to make room for the engines.",
    "sse-offcpu": "Slower engines, on extra tiles, answer the calls.",
}
_CLUSTER = re.compile(rf"{SOFTWARE}-([1-9][0-9]{{0,3}})-1")


def read_design(name: str) -> tuple[str, int | None]:
    """The model's name for it, and the workers in a cluster if the name gives them."""
    if match := _CLUSTER.fullmatch(name):
        return SOFTWARE, int(match[1])
    if name not in (*DESIGNS, SOFTWARE):
        raise BadInput(f"There is no design {name!r}.", suggest(name, (*DESIGNS, SOFTWARE)))
    return name, None


def meaning(name: str) -> str:
    """For a reader who has not seen the paper."""
    if match := _CLUSTER.fullmatch(name):
        return _MEANINGS[SOFTWARE].format(f"the {counted(int(match[1]), 'worker')}")
    return _MEANINGS.get(name, "").format("the workers")
