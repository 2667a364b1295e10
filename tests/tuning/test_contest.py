"""`tune --paper`, on a small real job whose score is known."""

import sys

import pytest

from enclavelab.jobs import read_job
from enclavelab.report.terminal.contest import contest_screen
from enclavelab.results import read_result, write_result
from enclavelab.tuning.paper import beside_the_paper, compare_strategies
from support import find_free_port

JOB = """
[target]
command = [
    "PYTHON", "-IS", "-c",
    "import socket, time; s = socket.create_server(('{host}', {port})); time.sleep(60)",
]
port = PORT

[load]
command = ["sh", "-c", 'test $0 -gt 1 && echo points $0$1', "{a}", "{b}"]
metrics = { points = 'points (\\d+)' }

[parameters]
a = { min = 1, max = 4, default = 2 }
b = { min = 1, max = 3, default = 2 }

[tune]
maximize = "points"
constraints = ["a + b < 7"]
"""


def compare(folder, port, **more):
    (folder / "job.toml").write_text(
        JOB.replace("PORT", str(port)).replace("PYTHON", sys.executable)
    )
    arguments = {
        "strategy": "random",
        "rivals": ["seqsa"],
        "budget": 5,
        "rounds": 3,
        "load_curve": False,
    } | more
    job = read_job(folder / "job.toml")
    return compare_strategies(job, on="native", study=folder / "trials.db", **arguments)


@pytest.fixture(scope="module")
def contest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("contest")
    return compare(folder, find_free_port(), output=folder / "tuned", seed=0)


def test_each_strategy_runs_from_both_starts(contest):
    experts, randoms = contest.studies("expert"), contest.studies("random")
    assert [study.strategy for study in experts + randoms] == ["random", "seqsa"] * 2
    assert experts[0].start == experts[1].start == {"a": 2, "b": 2}
    assert randoms[0].start == randoms[1].start != experts[0].start
    assert len({study.name for study in experts + randoms}) == 4
    assert {len(study.trials) for study in experts + randoms} == {5}


def test_a_random_start_that_fails_gives_way_to_another(contest):
    assert contest.notes[0].startswith("Random start 1 was given up.")
    assert contest.studies("random")[0].trials[0].value is not None


def test_our_best_confirmed_gain_stands_beside_the_papers(contest):
    figures = {figure.id: figure for figure in contest.paper.figures}
    best = max(10 * each.best["a"] + each.best["b"] for each in contest.studies("expert"))
    gain = figures["expert.memcached"]
    assert (gain.published, gain.published_basis, gain.basis) == (11.05, "hardware", "native")
    assert gain.ours == pytest.approx(100 * (best / 22 - 1))
    assert (figures["size"].published, figures["size"].ours) == (2_376_000, 12)


def test_one_of_the_papers_programs_stands_beside_its_own_figures(contest):
    first = contest.entrants[0]
    redis = first.study.model_copy(update={"command": ["/usr/bin/redis-server"]})
    figures = beside_the_paper([first.model_copy(update={"study": redis})]).figures
    assert [(each.published, each.ours is None) for each in figures] == [
        (7, False),
        (13, True),
        (2_376_000, False),
    ]


def test_it_is_stored_whole_and_shown_with_its_basis(contest, tmp_path):
    write_result(contest, tmp_path / "contest.json")
    assert read_result(tmp_path / "contest.json") == contest
    screen = " ".join(" ".join(line.plain for line in contest_screen(contest)).split())
    assert "From a random start (native)" in screen
    assert "Ours is native, and was not measured on SGX." in screen


def test_it_resumes_after_ctrl_c(tmp_path, free_port):
    def press(text, *done):
        if text and text.startswith("2/4 seqsa, expert start: 3/4"):
            raise KeyboardInterrupt

    stopped = compare(tmp_path, free_port, budget=4, progress=press)
    assert stopped.interrupted
    assert "resume" in contest_screen(stopped)[-1].plain
    resumed = compare(tmp_path, free_port, budget=4)
    assert not resumed.interrupted
    assert [entrant.study.resumed for entrant in resumed.entrants] == [4, 3, 0, 0]
