"""Charts and tables as files."""

import csv
from xml.etree import ElementTree

import pytest

from enclavelab.report import export_report
from enclavelab.report.charts import Chart
from enclavelab.report.tables import Table
from enclavelab.report.text import cell_text
from enclavelab.report.view import BASES
from enclavelab.report.views import full_view_of
from enclavelab.results import read_result
from support import RELEASED
from views import with_misses


def texts(svg):
    return [element.text for element in ElementTree.parse(svg).iter() if element.text]


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_every_chart_and_table_in_every_format(tmp_path):
    prediction = with_misses()
    written = export_report(prediction, tmp_path / "new folder")
    files = {path.name: path for path in written}
    charts, tables = ("causes", "miss-ratio", "timeline"), ("slowdown", "causes", "syscalls")
    assert files.keys() == {
        "summary.md",
        *(f"{name}.{suffix}" for name in charts for suffix in ("svg", "png", "pdf")),
        *(f"{name}.{suffix}" for name in tables for suffix in ("csv", "md")),
    }
    assert files["causes.png"].read_bytes().startswith(b"\x89PNG")
    assert files["causes.pdf"].read_bytes().startswith(b"%PDF")
    basis = f"Basis: predicted, {BASES['predicted']}."
    assert {basis, "Memory (MiB), log scale"} <= set(texts(files["miss-ratio.svg"]))
    assert float(rows(files["slowdown.csv"])[0]["High (x)"]) == prediction.slowdown.high
    assert "Breaks: thread-slots" in files["slowdown.md"].read_text()
    assert all(each.id in files["summary.md"].read_text() for each in prediction.findings)
    causes = rows(files["causes.csv"])
    added = prediction.enclave.cpu_seconds - prediction.native.cpu_seconds
    assert sum(float(row["Added CPU time (ms)"]) for row in causes) == pytest.approx(added * 1e3)
    assert {row["Basis"] for row in causes} == {"predicted"}
    assert "| write | 3,001 | 3,001 | 22.0 |" in files["syscalls.md"].read_text()


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*.json")), ids=lambda path: path.stem)
def test_an_export_says_what_the_page_says_around_it(path, tmp_path):
    view = full_view_of(read_result(path))
    export_report(path, tmp_path, formats=["svg", "md"])
    for block in view.blocks:
        if isinstance(block, Chart):
            text = " ".join(texts(tmp_path / f"{block.name}.svg"))
        elif isinstance(block, Table):
            text = (tmp_path / f"{block.name}.md").read_text()
        else:
            continue
        for said in (view.subject, block.caption, *block.basis.split(", "), *view.caveats()):
            assert letters(said)[:100] in letters(text)


def letters(text):
    return "".join(filter(str.isalnum, text))


def test_a_quick_benchmark_s_charts_say_not_to_quote_them(tmp_path):
    quick = read_result(RELEASED / "measurement.json").model_copy(update={"quick": True})
    written = export_report(quick, tmp_path, formats=["svg"])
    assert written
    assert all("Do not quote" in path.read_text() for path in written)


def test_fitted_constants_are_numbers_in_a_spreadsheet(tmp_path):
    calibration = read_result(RELEASED / "calibration.json")
    export_report(calibration, tmp_path, formats=["csv"])
    found = {row["Constant"]: float(row["Fitted"]) for row in rows(tmp_path / "constants.csv")}
    assert found == {name: each.constant.value for name, each in calibration.fitted.items()}


@pytest.mark.parametrize(
    ("text", "line"),
    [("- a", r"\- a"), ("1. a", r"1\. a"), ("===", r"\==="), ("    a", "a"), ("1.5x", "1.5x")],
)
def test_a_warning_starts_no_list_heading_or_code_in_markdown(text, line, tmp_path):
    prediction = read_result(RELEASED / "prediction.json").model_copy(update={"warnings": [text]})
    export_report(prediction, tmp_path, formats=["md"])
    assert line in (tmp_path / "causes.md").read_text().splitlines()
    assert f"Warning: {text}" in (tmp_path / "summary.md").read_text().splitlines()


def test_several_results_do_not_overwrite_each_other(tmp_path):
    written = export_report([RELEASED / "advice.json"] * 2, tmp_path, formats=["csv"])
    assert [path.name for path in written] == ["1-advice-choices.csv", "2-advice-choices.csv"]


def test_users_text_stays_text_in_a_spreadsheet_and_in_markdown(tmp_path):
    prediction = read_result(RELEASED / "prediction.json")
    name = "=cmd|'é' <b>[a](http://b)\n*"
    cost = prediction.syscalls[0].model_copy(update={"name": name})
    hostile = prediction.model_copy(update={"syscalls": [cost]})
    export_report(hostile, tmp_path, formats=["csv", "md"])
    assert rows(tmp_path / "syscalls.csv")[0]["Syscall"] == f"'{name}"
    last = (tmp_path / "syscalls.md").read_text().splitlines()[-1]
    assert last.startswith(r"| =cmd\|'é' \<b\>\[a\](http\://b)\\n\* | 3,001 |")


@pytest.mark.parametrize(
    ("cell", "text"),
    [(None, ""), (0.0, "0"), (1.0, "1.00"), (99.96, "100"), (-0.0123, "-0.0123"), (1e4, "10,000")],
)
def test_numbers_are_rounded_for_reading(cell, text):
    assert cell_text(cell) == text
