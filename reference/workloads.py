"""workloads.md, from the benchmark suite."""

from enclavelab.core.discovery import modules_with
from enclavelab.core.grouping import grouped
from enclavelab.research.suite.selection import all_workloads
from enclavelab.research.suite.workload import ALL_SIZES, SIZES, Workload
from reference.page import Page, code, contents, prose
from reference.sources import first_paragraph

_SIZES = {SIZES: "It has the three sizes.", ALL_SIZES: "It has the three sizes, and the paper's."}


def page() -> Page:
    page = Page("workloads.md", "Workloads", "The benchmark suite that `bench` runs.")
    page.text(
        "[Research](../research.md#the-benchmark-suite) shows how to run it. The three sizes are "
        "`low`, `medium` and `high`, which ask for less memory than the EPC, as much, and more. "
        "Every workload runs whole inside the enclave unless its forms are listed."
    )
    groups = grouped(all_workloads().values(), lambda each: each.name.partition("/")[0])
    page.text(contents([*groups, "Original programs"]))
    for group, workloads in groups.items():
        page.heading(group)
        page.items(_workload(page, each) for each in workloads)
    page.heading("Original programs")
    page.text("Where one of these is installed, `bench` runs it in place of our rewrite.")
    for module in modules_with("enclavelab.research.suite.originals", "ORIGINAL").values():
        original = module.ORIGINAL
        words = page.describe(original.command, first_paragraph(module.__doc__))
        page.text(f"**{code(original.command)}**, for {code(*original.workloads)}. {words}")
    return page


def _workload(page: Page, workload: Workload) -> str:
    stresses = page.describe(workload.name, workload.stresses)
    said = [f"**{code(workload.name)}** ({stresses}).", prose(workload.description)]
    if workload.sizes:
        said.append(_SIZES.get(workload.sizes, f"Sizes: {code(*workload.sizes)}."))
    if workload.forms != ("whole",):
        said.append(f"Forms: {code(*workload.forms)}.")
    if workload.programs:
        said.append(f"It needs {code(*workload.programs)}.")
    return " ".join(said)
