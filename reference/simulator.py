"""simulator.md, from the chip's designs and settings files, and the paging policies."""

from pathlib import Path

from enclavelab.platforms import specs
from enclavelab.research.chip.designs import DESIGNS, SOFTWARE, meaning
from enclavelab.research.chip.settings import CHIP, WORKLOADS
from reference.page import Page, code, contents, prose
from reference.sources import CRATES, rust_items, rust_module, toml_header, toml_keys

_POLICIES = CRATES / "paging/src/policies"


def page() -> Page:
    page = Page(
        "simulator.md",
        "Simulator",
        "The designs and settings of the simulated chip, and the policies for paging the EPC.",
    )
    page.text(contents(["Designs", "Chip settings", "Workload settings", "Paging policies"]))
    page.heading("Designs")
    page.text("`simulate --design` chooses among these.")
    rows = ([code(name), page.describe(name, meaning(name))] for name in (*DESIGNS, SOFTWARE))
    page.table(["Design", "Meaning"], rows)
    _settings(page, "Chip settings", CHIP)
    _settings(page, "Workload settings", WORKLOADS)
    page.heading("Paging policies")
    page.text(
        "A policy decides which pages leave the EPC when it is full. `predict --paging` compares "
        "policies, and `--set paging_policy=NAME` chooses one."
    )
    aliases = rust_items(_POLICIES / "mod.rs", r"pub const (\w+): Self")
    policies = []
    for name in specs()["paging_policy"].choices:
        words = aliases.get(name.upper()) or rust_module(_POLICIES / name.replace("-", "_"))
        policies.append([code(name), page.describe(f"policy {name}", words)])
    page.table(["Policy", "Meaning"], policies)
    return page


def _settings(page: Page, heading: str, path: Path) -> None:
    page.heading(heading)
    page.text(prose(toml_header(path)))
    rows = (
        [code(name), code(key.value.strip('"')), page.describe(name, key.above), prose(key.after)]
        for name, key in toml_keys(path)
    )
    page.table(["Setting", "Default", "Meaning", "Source"], rows)
