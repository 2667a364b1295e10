"""How any view is set out on a screen."""

import re
import subprocess
import sys

import pytest
from rich.cells import cell_len

from enclavelab.report.notes import Note, Notes
from enclavelab.report.tables import Column, Table, Worded, brief_table, detail_columns
from enclavelab.report.terminal import WIDTH, screen
from enclavelab.report.view import View
from enclavelab.report.views import view_of
from enclavelab.results import read_result
from support import RELEASED

FIGURE = re.compile(r"\d(?:[\d.,]*\d)?(?![\d%])")
RESULTS = sorted(RELEASED.glob("*.json"))


def words(shown, verbose=False):
    return [line.plain.split() for line in screen(shown, verbose) if line.plain]


def test_detail_is_for_a_page_or_a_verbose_screen_and_what_is_brief_is_not_for_a_page():
    columns = ["Name", Column("Time (ms)", "time"), *detail_columns("Runs"), Column("", "mark")]
    rows = [["a", Worded(1500, "1.5s"), 3, "*"], ["b", Worded(2, "2ms"), 4, "!"]]
    table = Table("t", "Times", columns, rows)
    more = Notes("More", [Note("Also", "this")], detail=True)
    view = View("", "", "", [], [Notes("", [Note("Short", "form")], brief=True), table, more])
    assert words(view)[:3] == [["Short", "form"], ["Name", "time", "mark"], ["a", "1.5s", "*"]]
    assert words(view)[3:] == [["b", "2ms", "!"]]
    assert words(view, verbose=True)[2:] == [
        ["a", "1.5s", "3", "*"],
        ["b", "2ms", "4", "!"],
        ["More"],
        ["Also", "this"],
    ]
    paged, notes = view.in_full("native").blocks
    assert (paged.basis, paged.header(), notes) == ("native", ["Name", "Time (ms)", "Runs"], more)
    assert paged.values() == [["a", 1500, 3], ["b", 2, 4]]


@pytest.mark.parametrize("label", ["a", "a" * 40, "名" * 30])
def test_a_wide_table_fits_and_loses_no_cell(label):
    cells = [f"cell-{n}" for n in range(30)]
    lines = screen([brief_table("", ["", *map(str, range(30))], [[label, *cells]])])
    assert max(cell_len(line.plain) for line in lines) <= WIDTH
    shown = " ".join(line.plain for line in lines).split()
    assert [word for word in shown if word.startswith("cell")] == cells
    assert label in shown


def test_a_users_text_stays_text_in_every_part_of_a_block():
    text = "[bold]\x1b[2J\n"
    columns = [Column("", role="group"), text, text, Column("", role="below")]
    note = Note(text, text, more=[Note(text, text)], code=[text])
    lines = screen([Notes("", [note], heading=text), brief_table(text, columns, [[text] * 4])])
    assert all(line.plain.isprintable() for line in lines)
    assert "".join(line.plain for line in lines).count(r"[bold]\x1b[2J\n") == 12


@pytest.mark.parametrize("path", RESULTS, ids=lambda path: path.stem)
def test_a_verbose_screen_drops_no_figure(path):
    view = view_of(read_result(path))
    plain, verbose = (
        {n for line in words(view, v) if line[0] != "More" for n in FIGURE.findall(" ".join(line))}
        for v in (False, True)
    )
    assert plain
    assert plain <= verbose


def test_a_screen_loads_no_chart_library():
    script = (
        "import sys\n"
        "from enclavelab.report.terminal import screen\n"
        "from enclavelab.report.views import view_of\n"
        "from enclavelab.results import read_result\n"
        "assert all(screen(view_of(read_result(path))) for path in sys.argv[1:])\n"
        "print(sorted({'altair', 'jinja2', 'vl_convert'} & sys.modules.keys()))"
    )
    done = subprocess.run([sys.executable, "-c", script, *RESULTS], capture_output=True, text=True)
    assert done.stdout == "[]\n", done.stderr
