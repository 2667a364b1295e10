"""SGXTuner's own experiment, its claims, and the spaces of its section 3."""

import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from enclavelab.core.errors import BadInput
from enclavelab.jobs import read_job
from enclavelab.jobs.settings import job_settings
from enclavelab.jobs.spaces import ready_space
from enclavelab.platforms import SettingOptions
from enclavelab.research import contest
from enclavelab.research.claims import score
from enclavelab.research.tuner_paper import experiment, searching
from enclavelab.research.tuner_paper.conclusions import CONCLUSIONS
from enclavelab.research.tuner_paper.judging import over_seeds
from enclavelab.research.tuner_paper.published import PARAMETERS, PROGRAMS, paper_gain
from enclavelab.research.tuner_paper.searching import Effort
from enclavelab.research.tuner_paper.surface import Surface
from enclavelab.results import read_result, write_result
from enclavelab.results.contest import Found, Tuned
from enclavelab.tuning.job.plan import plan_and_rest
from enclavelab.tuning.job.searchable import without_idle_parameters
from enclavelab.tuning.search.space import Space, dimension
from screens import screen_of

EXAMPLES = Path(__file__).parents[2] / "examples" / "tune"
ROUNDS = {"seqsa": 280, "spisa": 92, "prsa": 120, "mir": 270}
WEIGHTS = {
    "memcached": {"sthreads": 0.3, "espins": 0.3, "esleep": 0.3, "sspins": 0.1},
    "Apache": {"sthreads": 0.5, "espins": 0.2, "esleep": 0.2, "ssleep": 0.1},
    "redis": {"ethreads": 0.6, "sthreads": 0.2, "sspins": 0.2},
}


def as_published(name):
    gain = 1 + paper_gain("expert", name) / 100
    searches = [
        Found(
            strategy=strategy,
            winner=winner,
            gain=gain,
            latency_gain=1.5,
            trials=280,
            rounds=ROUNDS[strategy],
            held=[0.8, 1, gain],
        )
        for strategy, winner in PROGRAMS[name].optima.items()
    ]
    return Tuned(
        program=name,
        basis="hardware",
        start=PROGRAMS[name].expert,
        searches=searches,
        random_gain=1 + paper_gain("random", name) / 100,
        weights=WEIGHTS[name],
    )


def contrary(name):
    tuned = as_published(name)
    gain = 2 if name == "redis" else 0.5
    searches = [
        each.model_copy(
            update={
                "winner": dict.fromkeys(each.winner, 6 + place),
                "gain": gain + place / 10,
                "latency_gain": 0.9,
                "rounds": 100 if each.strategy in ("seqsa", "spisa") else 10,
                "held": each.held[::-1],
            }
        )
        for place, each in enumerate(tuned.searches)
    ]
    changes = {"searches": searches, "random_gain": 1, "weights": {"ssleep": 1}}
    return tuned.model_copy(update=changes)


@pytest.mark.parametrize(
    ("made", "verdicts"), [(as_published, {"holds", "fitted"}), (contrary, {"fails"})]
)
def test_each_claim_holds_for_results_like_the_papers_and_can_fail(made, verdicts):
    claims, untested = score(CONCLUSIONS, {name: made(name) for name in PROGRAMS})
    assert not untested
    assert [each.id for each in claims if each.verdict not in verdicts] == []


@pytest.mark.parametrize(("passing", "verdicts"), [(7, {"holds", "fitted"}), (6, {"fails"})])
def test_a_claim_needs_seven_of_nine_seeds(passing, verdicts):
    makers = [contrary] * (9 - passing) + [as_published] * passing
    repeats = [{name: made(name) for name in PROGRAMS} for made in makers]
    claims, _ = score((over_seeds(each, 9) for each in CONCLUSIONS), repeats)
    assert {each.verdict for each in claims} == verdicts
    assert all(each.note.startswith(f"{passing} of 9") for each in claims)


def test_the_surface_keeps_hangs_and_cliffs_and_does_not_overshoot():
    table = ready_space("scone").parameters
    space = Space(tuple(dimension(name, table[name]) for name in PARAMETERS))

    def rate(point):
        config = space.config(point)
        return None if config["sthreads"] < 30 else 50 if config["sspins"] >= 80 else 10

    random = np.random.default_rng(0)
    surface = Surface(space, lambda points: [rate(each) for each in points], 450, random)
    points = [space.sample(random) for _ in range(300)]
    assert [surface.at(p) is None for p in points] == [rate(p) is None for p in points]
    ratios = [surface.at(p) / rate(p) for p in points if rate(p)]
    assert np.median(ratios) == pytest.approx(1)
    assert 0.5 < min(ratios) <= max(ratios) < 2
    assert max(surface.at(p) or 0 for p in points) == pytest.approx(50)


@pytest.mark.skipif(not shutil.which("redis-server"), reason="redis is not installed")
def test_one_program_is_searched_over_replays_and_judged(monkeypatch, tmp_path):
    monkeypatch.setattr(experiment, "PROGRAMS", {"redis": PROGRAMS["redis"]})
    monkeypatch.setattr(
        experiment, "QUICK", Effort(6, 1, shortened=16, replays=12, recordings=1, seeds=2)
    )
    monkeypatch.setattr(searching, "RANDOM_STARTS", 3)
    monkeypatch.setattr(searching, "parameter_weights", lambda *_: SimpleNamespace(parameters=[]))
    result = experiment.replay_paper(quick=True)
    (redis,) = result.programs
    assert result.settings.values["espin_ns"] == 4
    assert (redis.start["ethreads"], redis.start["sthreads"]) == (1, 20)
    assert [(each.trials, each.rounds) for each in redis.searches] == [
        *[(7, 6), (7, 2), (7, 2), (19, 6)]
    ]
    assert {each.basis for each in result.claims} == {"predicted"}
    assert "redis-ethreads" in [each.id for each in result.claims]
    assert "apache-weight" in " ".join(result.paper.untested)
    write_result(result, tmp_path / "result.json")
    assert read_result(tmp_path / "result.json") == result
    rows = [" ".join(line.plain.split()) for line in screen_of(result)]
    assert any(row.startswith("spisa, paper 70 1 4000 18000 100 5600") for row in rows)


def test_the_experiment_refuses_what_it_chooses_itself():
    with pytest.raises(BadInput, match="chooses calling"):
        experiment.replay_paper(SettingOptions(calling="exit"))
    with pytest.raises(BadInput, match="steps"):
        experiment.replay_paper(budget="5m")


def test_a_job_starts_as_the_papers_expert_unless_it_has_its_own_start(tmp_path):
    text = (EXAMPLES / "redis.toml").read_text()

    def start(text):
        (tmp_path / "job.toml").write_text(text)
        job = read_job(tmp_path / "job.toml")
        return contest._papers_start(job, plan_and_rest(job, {})[0])

    assert start(text) == PROGRAMS["redis"].expert
    assert start(text.replace("requests = 3000", "requests = 3000\nethreads = 2")) == {}
    assert start(text.replace('"scone"', '"sgx-lkl"')) == {}


def test_the_eleos_space_acts_on_the_cost_model(tmp_path):
    (tmp_path / "job.toml").write_text('[target]\ncommand = ["true"]\n')
    job = read_job(tmp_path / "job.toml").with_spaces(["eleos"])
    job, _ = without_idle_parameters(job, "emulator", SettingOptions())
    assert [name for name, each in job.parameters.items() if each.varies] == [
        *("external_threads", "sleep_time", "page_cache", "page_cache_size", "page_size")
    ]
    settings = job_settings(job.with_parameters({"page_cache": False}), SettingOptions())
    assert settings.calling == "rpc"
    assert (settings.values["user_paging"], settings.values["page_cache"]) == (1, 0)


@pytest.mark.skipif(not shutil.which("nginx"), reason="nginx is not installed")
@pytest.mark.parametrize("place", range(5))
def test_nginx_takes_each_value_of_the_papers_directives(place, tmp_path):
    parameters = ready_space("nginx").parameters
    names = [name for name in parameters if "client_" in name or name.startswith("open_file")]
    assert len(names) == 6
    lines = [f"{n} {parameters[n].choices[place % len(parameters[n].choices)]};" for n in names]
    kinds = ("client_body", "fastcgi", "proxy", "scgi", "uwsgi")
    lines += [f"{kind}_temp_path temp;" for kind in kinds]
    text = f"pid pid; events {{}} http {{ access_log off; {' '.join(lines)} }}"
    (tmp_path / "nginx.conf").write_text(text)
    command = ["nginx", "-t", "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
