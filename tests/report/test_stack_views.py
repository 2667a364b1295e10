"""A prediction's functions on the screen and in exports, its flame graph, and `--folded`."""

import csv
import json
import random
import shutil

import pytest
from rich.cells import cell_len

from enclavelab.cli.app import run
from enclavelab.core.overwriting import would_lose
from enclavelab.report import export_report
from enclavelab.report.folded import folded_text, write_folded
from enclavelab.report.terminal import WIDTH, screen, show
from enclavelab.report.views import full_view_of, view_of
from enclavelab.results.stacks import Frame
from stack_profiles import Calls, stacked_profile
from stack_results import AWKWARD, stack, with_stacks
from support import RELEASED
from views import block, changed, names, released


def lines(prediction, verbose=False):
    return [" ".join(line.plain.split()) for line in screen(view_of(prediction), verbose)]


def test_the_screen_has_the_users_functions_in_place_of_the_syscalls():
    assert "Where 40% of it is in save (app.c:14)." in lines(with_stacks())
    shown = lines(with_stacks(notes=["Add a flag."]), verbose=True)
    at = shown.index("Costliest functions mostly share added ±")
    assert shown[at + 1].startswith("save (app.c:14) write 40% 40 ms")
    assert shown[at + 2].startswith("<script> (page.c:7) page access 20% 20 ms")
    assert "Stacks Add a flag." in shown
    verbose = "\n".join(shown)
    assert "__write (libc.so.6)" in verbose
    assert "Costliest syscalls" in verbose


def test_without_a_function_of_the_users_the_syscalls_stay():
    libraries = changed(with_stacks(), functions=with_stacks().functions[1:2])
    (where,) = (line for line in lines(libraries) if line.startswith("Where"))
    assert where.endswith("calls of write.")
    assert not {"functions", "flame-graph"} & set(names(full_view_of(released("prediction"))))


def test_there_is_no_flame_graph_if_no_stack_adds_time():
    saving = with_stacks([stack([0], "getpid", library_os=-1)])
    assert "flame-graph" not in names(full_view_of(saving))


def test_a_name_is_no_markup_or_escape_code_on_a_terminal(capsys):
    name = "[red]a\x1b[2J\n"
    first, *others = with_stacks().functions
    prediction = changed(with_stacks(), functions=[changed(first, name=name), *others])
    show(view_of(prediction), verbose=True)
    out = capsys.readouterr().out
    assert r"[red]a\x1b[2J\n (app.c:14)" in out
    assert "\x1b" not in out
    assert max(map(cell_len, out.splitlines())) <= WIDTH


def test_exports_have_the_table_and_the_picture(tmp_path):
    export_report(with_stacks(), tmp_path, formats=["csv", "md", "svg"])
    with (tmp_path / "functions.csv").open(encoding="utf-8-sig", newline="") as file:
        save, _, awkward, library = csv.DictReader(file)
    assert (save["File"], save["Line"], save["Basis"]) == ("/src/app.c", "14", "predicted")
    assert float(save["Added CPU time (ms)"]) == 40
    assert awkward["Function"].startswith(f"'{AWKWARD[:20]}")
    assert library["Your code"] == "no"
    assert r"| \<script\> | /src/page.c | 7 |" in (tmp_path / "functions.md").read_text()
    picture = (tmp_path / "flame-graph.svg").read_text()
    assert ">&lt;script&gt;<" in picture
    assert "Basis: predicted" in picture


def test_a_large_graph_keeps_every_total_and_the_largest_box_of_a_small_cause():
    pick = random.Random(1)
    frames = [Frame(name=f"f{n}", module="app") for n in range(31)]
    stacks = [
        stack(pick.choices(range(30), k=pick.randrange(12)), "write", transitions=pick.random())
        for _ in range(1000)
    ]
    stacks.append(stack([0, 1, 30], "mmap", edmm=1e-4))
    graph = block(full_view_of(with_stacks(stacks, frames)), "flame-graph")
    assert len(graph.items) == 2001
    assert "smallest boxes" in graph.caption
    assert "f30" in {box.name for box in graph.items}
    assert all(box.parent < n and box.itself >= 0 for n, box in enumerate(graph.items) if n)
    transitions = sum(each.added_cpu_seconds.get("transitions", 0) for each in stacks)
    totals = [sum(each) for each in zip(*(box.by_cause for box in graph.items), strict=True)]
    assert totals == pytest.approx([transitions, 0.005, 1e-7], rel=1e-5)
    assert sum(box.itself for box in graph.items) == pytest.approx(sum(totals))


def test_folded_stacks_add_up_to_the_prediction_and_can_be_written_again(tmp_path, capfd):
    calls = [
        Calls(["main app.py:3", f"{name} app.py:9"], count=count, kind="pipe")
        for name, count in (("save", 300), ("log", 100))
    ]
    words = ["predict", "--profile", str(stacked_profile(tmp_path / "profile", calls).path)]
    folded = ["--folded", str(tmp_path / "stacks.txt")]
    assert run([*words, *folded]) == 0
    assert "save (app.py:9)" in capfd.readouterr().out
    assert run([*words, *folded, "--json", "-"]) == 0
    added = sum(json.loads(capfd.readouterr().out)["added_cpu_seconds"].values())
    assert run([*words, "--folded", "-"]) == 0
    text = capfd.readouterr().out
    assert text == (tmp_path / "stacks.txt").read_text()
    micro = {line.rpartition(" ")[0]: int(line.rpartition(" ")[2]) for line in text.splitlines()}
    assert sum(micro.values()) == pytest.approx(added * 1e6, abs=len(micro))
    assert micro["main;save;[write]"] == pytest.approx(3 * micro["main;log;[write]"], rel=0.05)


def test_folded_stacks_are_a_line_each():
    assert folded_text(with_stacks()).splitlines() == [
        "[no stack] 5000",
        "__write;[write] 25000",
        "main;<script>;<script>;[read] 5000",
        "main;<script>;[page access] 15000",
        r"main;=1+[red]a:b\n\x1b[2J</script><img src=x onerror=alert(1)>\udcff;[clock read] 10000",
        "main;save;__write;[write] 40000",
    ]


@pytest.mark.parametrize(
    "text", ["alice 30\n", "a;b 1\n", "a;[read] 1\nnotes\n", "x" * (2 << 20)], ids=len
)
def test_folded_replaces_only_what_it_wrote(text, tmp_path):
    path = tmp_path / "stacks.txt"
    write_folded(with_stacks(), path)
    path.write_text(path.read_text() * 5000)
    assert not would_lose("--folded", path)
    path.write_text(text)
    assert would_lose("--folded", path)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("--profile old.profile --folded new.txt --json new.json", "this profile has none"),
        ("--profile old.profile --folded old.profile", "would overwrite the profile"),
        ("--profile old.profile --folded - --json -", "both write to"),
        ("--folded data.txt -- cat data.txt", "would overwrite"),
    ],
)
def test_what_folded_refuses(words, said, tmp_path, monkeypatch, capfd):
    shutil.copy(RELEASED / "redis.profile", tmp_path / "old.profile")
    (tmp_path / "data.txt").write_text("a;b 1\n")
    monkeypatch.chdir(tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert run(["predict", *words.split()]) == 2
    assert said in capfd.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
