"""All the pages, and the one that lists them."""

from reference import (
    commands,
    findings,
    job_file,
    platforms,
    python,
    results,
    settings,
    simulator,
    tuning,
    workloads,
)
from reference.page import Page, link
from reference.sources import ROOT

FOLDER = ROOT / "docs/reference"
_MODULES = [commands, job_file, settings, platforms, findings, results, python]
_MODULES += [tuning, workloads, simulator]
FROM_VALIDATION = {
    "accuracy.md": ("Accuracy", "Our predictions beside published measurements."),
    "papers.md": ("The papers' claims", "Each claim of the five papers, with our verdict on it."),
}
"""The pages that `validation` writes, since their figures take runs to make."""


def all_pages() -> list[Page]:
    pages: list[Page] = [module.page() for module in _MODULES]
    index = Page(
        "README.md",
        "Reference",
        "These pages are for looking things up. If you are new to enclavelab, start with the "
        "[tutorial](../tutorial.md). The [glossary](../concepts.md#glossary) explains the terms.",
    )
    listed = {page.name: (page.title, page.summary) for page in pages} | FROM_VALIDATION
    rows = ([link(title, name), summary] for name, (title, summary) in listed.items())
    index.table(["Page", "What it lists"], rows)
    return [index, *pages]
