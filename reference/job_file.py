"""job-file.md, from the models that read a job file."""

from inspect import getdoc

from enclavelab.core.discovery import modules_with
from enclavelab.jobs.job import Job
from enclavelab.jobs.loads.custom import Metric
from enclavelab.jobs.parameters import Parameter
from enclavelab.jobs.programs import Build, Load, Target
from enclavelab.tuning.job.plan import Tune
from reference.models import Model, written_keys
from reference.page import Page, code, contents
from reference.sources import first_paragraph, own_docstring

TABLES: dict[str, Model] = {
    "Top level": Job,
    "target": Target,
    "load": Load,
    "load.metrics": Metric,
    "build": Build,
    "parameters": Parameter,
    "tune": Tune,
}


def page() -> Page:
    page = Page(
        "job-file.md",
        "Job files",
        "Every key of a job file, and the load generators that are read.",
    )
    page.text(
        "A job file is TOML, and [Jobs and images](../jobs.md#job-files) shows how to write one. "
        "A *command* is one text, which is split as a shell would split it, or a list of words. "
        "A *flag* is `true` or `false`, and a *value* is text, a number or a flag."
    )
    page.text(contents([*TABLES, "Placeholders", "Load generators"]))
    for name, model in TABLES.items():
        page.heading(name if model is Job else code(f"[{name}]"))
        page.text(page.describe(name, own_docstring(model)))
        written_keys(page, model, name)
    page.heading("Placeholders")
    page.text(page.describe("placeholders", getdoc(Job.expand)))
    page.heading("Load generators")
    rows = []
    for module in modules_with("enclavelab.jobs.loads", "GENERATOR").values():
        generator = module.GENERATOR
        words = page.describe(generator.name, first_paragraph(module.__doc__))
        rows.append([generator.name, code(*generator.programs), words])
    page.table(["Generator", "Recognised by", "Notes"], rows)
    return page
