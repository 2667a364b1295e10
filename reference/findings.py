"""findings.md, from the modules, enumerations and data files that declare findings."""

from enum import StrEnum
from inspect import getdoc

from enclavelab.core.discovery import modules_with
from enclavelab.core.files import read_toml
from enclavelab.measure.finding_ids import MeasurementId
from enclavelab.predict import findings
from enclavelab.runtimes.finding_ids import ReviewId, VerdictId
from enclavelab.runtimes.known import Known
from enclavelab.runtimes.refusals import GRADES, SYSCALL, Words
from enclavelab.runtimes.registry import all_runtimes
from reference.page import Page, anchor, code, contents, link, prose
from reference.sources import PACKAGE, own_attributes, own_docstring

ENUMS: dict[str, type[StrEnum]] = {
    "Findings of a verdict": VerdictId,
    "Findings of a review": ReviewId,
    "Findings of a measurement": MeasurementId,
}
_PREDICTION = "Findings of a prediction"
_LISTED = "took in the folders that its settings name"
_RUNTIMES = PACKAGE / "runtimes"


def page() -> Page:
    page = Page(
        "findings.md",
        "Findings",
        "Everything that enclavelab can say about a program or a configuration, by its id.",
    )
    page.text("A result holds each as a [Finding](results.md#finding), whose `id` is listed here.")
    page.text(contents([_PREDICTION, *ENUMS, "Refusals", "Missing system calls", "Known programs"]))
    _predictions(page)
    for heading, ids in ENUMS.items():
        page.heading(heading)
        page.text(prose(own_docstring(ids)))
        words = own_attributes(ids)
        rows = ([code(id), page.describe(f"{heading}: {id}", words[id.name].words)] for id in ids)
        page.table(["Id", "When it is reported"], rows)
    _refusals(page)
    _known(page)
    return page


def _predictions(page: Page) -> None:
    modules = modules_with(findings.__name__, "find")
    page.heading(_PREDICTION)
    page.text(prose((getdoc(findings.find_all) or "").partition("\n\n")[2]))
    places = {
        "In an enclave": findings.finders(in_enclave=True),
        "In a confidential VM": findings.finders(in_enclave=False),
    }
    page.items(
        f"{place}: {', '.join(link(code(id), anchor(id)) for id in ids)}"
        for place, ids in places.items()
    )
    for id, module in modules.items():
        page.heading(id, 3)
        page.text(page.describe(f"{_PREDICTION}: {id}", getdoc(module)))


def _refusals(page: Page) -> None:
    titles = {type(one).__module__.rpartition(".")[2]: one.title for one in all_runtimes()}
    paths = [_RUNTIMES / "refusals.toml", *sorted(_RUNTIMES.glob("*/refusals.toml"))]
    page.heading("Refusals")
    page.text(
        "A refusal is a system call that a runtime answers differently from Linux. A profile does "
        "not show whether the program survives one, so from a profile most are warnings, and "
        "`check` settles them with a trial. Each has one of these grades."
    )
    page.table(["Grade", "Meaning"], ([grade, prose(words)] for grade, words in GRADES.items()))
    missing = []
    for path in paths:
        title, rows = titles.get(path.parent.name), []
        for patterns, table in read_toml(path).items():
            words, ids = Words(**table), patterns.split()
            if patterns.startswith(SYSCALL):
                calls = code(*(id.removeprefix(SYSCALL) for id in ids)).replace("`*`", "Any other")
                fix = page.describe(patterns, f"{words.fix[0].upper()}{words.fix[1:]}.")
                missing.append([f"{calls} ({title})" if title else calls, fix, words.grade])
                continue
            what = words.what.format(runtime=title or "the runtime")
            what = page.describe(f"Refusals: {patterns}", what[:1].upper() + what[1:])
            what += f" It is reported as {code(words.finding)}." * bool(words.finding)
            rows.append(
                [code(*ids).replace("`*`", "Any other"), what, prose(words.fix), words.grade]
            )
        page.heading(f"Under {title}" if title else "Under any runtime", 3)
        page.table(["Id", "What happens", "Fix", "Grade"], rows)
    page.heading("Missing system calls")
    page.text(
        f"The calls that a runtime lacks make one finding, `{VerdictId.UNSUPPORTED_SYSCALL}`. "
        "In a name, `*` stands for any letters and `?` for one."
    )
    missing.sort(key=lambda row: row[0] == "Any other")
    page.table(["If the runtime lacks", "Fix", "Grade"], missing)


def _known(page: Page) -> None:
    page.heading("Known programs")
    page.text(
        "enclavelab recognises these programs, and knows what they need under Gramine. Most items "
        "apply only if the recording shows the need. `configure` and `run` apply the fixes, none "
        "of which gives up protection. An obstacle, or a fix that your own manifest lacks, is "
        "reported as a finding whose id is the program's heading."
    )
    for path in sorted(_RUNTIMES.glob("*/known/*.toml")):
        known = Known(name=path.stem, **read_toml(path))
        page.heading(known.name, 3)
        items = [
            f"**Fix** ({prose(fix.words() or _LISTED)}): {prose(fix.why)}" for fix in known.fix
        ]
        items += [f"**Obstacle:** {prose(f'{one.why} {one.fix}')}" for one in known.obstacle]
        items += [f"**Caution:** {prose(one.why)}" for one in known.caution]
        if known.tolerates:
            items += [f"It was seen to survive the refusals {code(*known.tolerates)}."]
        page.describe(f"Known programs: {known.name}", " ".join(items))
        page.items(items)
