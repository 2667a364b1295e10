"""The designs by name."""

import re

from enclavelab.core.errors import BadInput, suggest

SOFTWARE = "sse-software"
CLUSTERS = tuple(f"{SOFTWARE}-{workers}-1" for workers in (1, 3, 7))
WITH_ENGINES = ("sse-oncpu", "sse-oncpu-nhp", "sse-offcpu")
DESIGNS = ("bl", "ex-b", "ex-l", *CLUSTERS, *WITH_ENGINES)
"""Those of the paper. `sse-software` alone takes its cluster from `software.cluster`."""

_CLUSTER = re.compile(rf"{SOFTWARE}-([1-9][0-9]{{0,3}})-1")


def read_design(name: str) -> tuple[str, int | None]:
    """The model's name for it, and the workers in a cluster if the name gives them."""
    if match := _CLUSTER.fullmatch(name):
        return SOFTWARE, int(match[1])
    if name not in (*DESIGNS, SOFTWARE):
        raise BadInput(f"There is no design {name!r}.", suggest(name, (*DESIGNS, SOFTWARE)))
    return name, None
