"""`tune --paper`, on a small real job whose score is known."""

import sys
from functools import partial

import pytest

from enclavelab.jobs import read_job
from enclavelab.research.contest import beside_the_paper, compare_strategies
from enclavelab.results import read_result, write_result
from enclavelab.results.study import CurvePoint, LoadCurve
from screens import screen_of
from support import find_free_port

JOB = """
[target]
command = [
    "PYTHON", "-IS", "-c",
    "import socket; s = socket.create_server(('{host}', {port})); list(iter(s.accept, None))",
]
port = PORT

[load]
command = [
    "bash", "-c", 'echo > /dev/tcp/{host}/{port}; test $0 -gt 1 && echo points $0$1', "{a}", "{b}",
]
metrics = { points = 'points (\\d+)' }

[parameters]
a = { min = 1, max = 4, default = 2 }
b = { min = 1, max = 3, default = 2 }

[tune]
maximize = "points"
constraints = ["a + b < 7"]
"""


def press_ctrl_c(text, *done):
    if text and text.startswith("2/4 seqsa, expert start: 2/3"):
        raise KeyboardInterrupt


@pytest.fixture(scope="module")
def sittings(tmp_path_factory):
    """One that was interrupted, and the same call again."""
    folder = tmp_path_factory.mktemp("contest")
    text = JOB.replace("PORT", str(find_free_port())).replace("PYTHON", sys.executable)
    (folder / "job.toml").write_text(text)
    compare = partial(
        compare_strategies,
        read_job(folder / "job.toml"),
        on="native",
        strategy="random",
        rivals=["seqsa"],
        budget=3,
        rounds=3,
        load_curve=False,
        study=folder / "trials.db",
    )
    return compare(progress=press_ctrl_c), compare()


@pytest.fixture
def contest(sittings):
    return sittings[1]


def test_each_strategy_runs_from_both_starts(contest):
    experts, randoms = contest.studies("expert"), contest.studies("random")
    assert [study.strategy for study in experts + randoms] == ["random", "seqsa"] * 2
    assert experts[0].start == experts[1].start == {"a": 2, "b": 2}
    assert randoms[0].start == randoms[1].start != experts[0].start
    assert len({study.name for study in experts + randoms}) == 4
    assert {len(study.trials) for study in experts + randoms} == {3}


def test_a_random_start_that_fails_gives_way_to_another(contest):
    assert contest.notes[0].startswith("Random start 1 was given up.")
    assert contest.studies("random")[0].trials[0].value is not None


def test_our_best_confirmed_gain_stands_beside_the_papers(contest):
    assert [figure.id for figure in contest.paper.figures] == ["size"]
    command = {"command": ["memcached"]}
    entrants = [
        each.model_copy(update={"study": each.study.model_copy(update=command)})
        for each in contest.entrants
    ]
    figures = {figure.id: figure for figure in beside_the_paper(entrants).figures}
    best = max(10 * each.best["a"] + each.best["b"] for each in contest.studies("expert"))
    gain = figures["expert.memcached"]
    assert (gain.published, gain.published_basis, gain.basis) == (11.05, "hardware", "native")
    assert best > 22
    assert "95% within" in gain.note
    assert "largest of 2" in gain.note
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
    screen = " ".join(" ".join(line.plain for line in screen_of(contest)).split())
    assert "From a random start (native)" in screen
    assert "Ours is native, and was not measured on SGX." in screen


def test_it_resumes_after_ctrl_c(sittings):
    stopped, resumed = sittings
    assert stopped.interrupted
    assert "resume" in screen_of(stopped)[-1].plain
    assert not resumed.interrupted
    assert [entrant.study.resumed for entrant in resumed.entrants] == [3, 2, 0, 0]


def test_each_winners_curve_is_shown_beside_the_starts(contest):
    points = [
        CurvePoint(side=side, level=level, throughput=rate * level, latency={"mean": 1 / rate})
        for level in (1, 4)
        for side, rate in (("start", 100), ("winner", 200))
    ]
    curve = LoadCurve(varied="connections", points=points)
    first = contest.entrants[0]
    entrant = first.model_copy(
        update={"study": first.study.model_copy(update={"load_curve": curve})}
    )
    screen = screen_of(contest.model_copy(update={"entrants": [entrant]}))
    rows = [" ".join(line.plain.split()) for line in screen]
    assert rows[rows.index("Connections 1 4") + 1 :][:4] == [
        "start a second 100 400",
        "mean 10 ms 10 ms",
        "random a second 200 800",
        "mean 5 ms 5 ms",
    ]
