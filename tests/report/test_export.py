"""Charts and tables as files."""

import csv
from xml.etree import ElementTree

import pytest

from enclavelab.report import export_report
from enclavelab.report.cells import cell_text
from enclavelab.results import read_result
from support import RELEASED


def texts(svg):
    return [element.text for element in ElementTree.parse(svg).iter() if element.text]


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_every_chart_and_table_in_every_format(tmp_path):
    prediction = read_result(RELEASED / "prediction.json")
    written = export_report(prediction, tmp_path / "new folder")
    files = {path.name: path for path in written}
    charts, tables = ("causes", "miss-ratio", "timeline"), ("causes", "syscalls")
    assert files.keys() == {
        *(f"{name}.{suffix}" for name in charts for suffix in ("svg", "png", "pdf")),
        *(f"{name}.{suffix}" for name in tables for suffix in ("csv", "md")),
    }
    assert files["causes.png"].read_bytes().startswith(b"\x89PNG")
    assert files["causes.pdf"].read_bytes().startswith(b"%PDF")
    assert {"Basis: predicted", "Memory (MiB)"} <= set(texts(files["miss-ratio.svg"]))
    causes = rows(files["causes.csv"])
    added = prediction.enclave.cpu_seconds - prediction.native.cpu_seconds
    assert sum(float(row["Added CPU time (ms)"]) for row in causes) == pytest.approx(added * 1e3)
    assert {row["Basis"] for row in causes} == {"predicted"}
    assert "| write | 3,001 | 3,001 | 22.0 |" in files["syscalls.md"].read_text()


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
