"""Importing SGXTuner's files. The samples are written for these tests."""

import re
import tomllib

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from enclavelab.core.errors import BadInput
from enclavelab.jobs import read_job
from enclavelab.research.sgxtuner import import_sgxtuner
from enclavelab.tuning.job.evaluation import JobEvaluation
from enclavelab.tuning.job.plan import job_space, read_plan


def xml(tag, *inner, **children):
    leaves = "".join(f"<{name}>{text}</{name}>" for name, text in children.items())
    return f"<{tag}>{leaves}{''.join(inner)}</{tag}>\n"


def number(name, default, low, high, tag="int-parameter", **more):
    return xml(tag, name=name, default=default, minimum=low, maximum=high, **more)


CURRENT = (
    xml("builder-script", default="make-image.sh", fulltag="shop:7", envfile="shop.env")
    + xml(
        "tuner-params",
        max_step=250,
        num_iter=5,
        min_temp=2.5,
        max_temp="",
        energy="throughput",
        cooling="linear",
        version="MIPS",
        workers=3,
        benchmark="Wrk",
    )
    + xml(
        "target-params",
        number("MUSL_STHREADS", 33, 10, 50, step=10, level="runtime"),
        number("POOL", 900, 100, 130, percent=15, level="runtime"),
        number("backlog", 8, 8, 16, step=4, level="service-config"),
        xml("bool-parameter", name="OPT", default="true", true="-O3", false="", level="compile"),
    )
)
OLD = (
    xml(
        "targets",
        xml("m1", execution="remote", host="lab.example:22", user="ann", bin="memcached")[:-6]
        + "<path>/opt/bin</path><args>-l cache.example -p 4711</args>"
        + "<address>cache.example</address><port>4711</port></m1>",
        xml("m2", bin="memcached", args="-p 4712"),
    )
    + xml("benchmark", name="memaslap", bin="memaslap", args="-s cache.example:4711 -t 2s")
    + xml("annealer", problem="default", energy="latency", version="spisa", max_temp=9)
    + xml("musl-params", number("MUSL_ESPINS", 500, 100, 900, tag="spins", step=100))
)
COMPOSE = """
services:
  agent_target_1:
    environment: [BIN_PATH=/srv/shop, BIN_ARGS=--name 'a b', SERVICE_CONF_DIR=/etc/shop]
  agent_bench_1:
    environment: {BIN_PATH: wrk, BIN_ARGS: -d 5s http://192.0.2.7:8123/}
"""


@pytest.fixture
def convert(tmp_path):
    def convert(text):
        (tmp_path / "conf.xml").write_bytes(text.encode(errors="surrogatepass"))
        imported = import_sgxtuner(tmp_path / "conf.xml")
        (tmp_path / "job.toml").write_text(imported.text, encoding="utf-8")
        return read_job(tmp_path / "job.toml"), imported

    return convert


def test_the_space_and_the_search_carry_over(convert):
    job, _ = convert(CURRENT)
    plan = read_plan(job)
    space, start = job_space(job, plan)
    assert {each.name: list(each.values) for each in space.dimensions} == {
        "MUSL_STHREADS": [10, 20, 30, 33, 40, 50],
        "POOL": [100, 110, 120, 130],
        "backlog": [8, 12, 16],
        "OPT": [False, True],
    }
    assert start == {"MUSL_STHREADS": 33, "POOL": 130, "backlog": 8, "OPT": True}
    assert (plan.strategy, plan.budget.trials, plan.runs) == ("mir", 250, 5)
    assert plan.options == {"final_temperature": 2.5}
    assert (job.parameters["POOL"].env, job.expand(job.build.env["OPT"])) == ("POOL", "-O3")


def test_nothing_is_dropped_silently(convert):
    _, imported = convert(CURRENT + '<extra kind="odd">text</extra>')
    comments = " ".join(re.findall(r"^# +(.*)", imported.text, re.MULTILINE))
    for lost in (
        *("make-image.sh", "shop:7", "shop.env", "linear", "<workers> (3)", "Wrk", "trimmed"),
        *("<percent> of POOL (15)", "POOL has no step", "POOL, 900", "backlog {backlog}", "odd"),
    ):
        assert any(lost in note for note in imported.notes), lost
        assert lost in comments


def test_the_older_dialect_gives_a_job_for_this_machine(convert):
    job, imported = convert(OLD)
    assert job.command() == ["/opt/bin/memcached", "-l", "127.0.0.1", "-p", "4711"]
    assert job.command(job.load.command) == ["memaslap", "-s", "127.0.0.1:4711", "-t", "2s"]
    plan = read_plan(job)
    assert (plan.objective.metric, plan.objective.maximize, plan.options) == ("latency", False, {})
    resolved = JobEvaluation(job, plan).configured({"MUSL_ESPINS": 700}).settings
    assert (resolved.calling, resolved.values["espins"]) == ("mn", 700)
    for lost in ("lab.example", "-p 4712", "<problem>", "<max_temp>"):
        assert lost in " ".join(imported.notes)


def test_commands_come_from_the_compose_file(convert, tmp_path):
    (tmp_path / "docker-compose.yml").write_text(COMPOSE)
    job, imported = convert(CURRENT)
    assert (job.target.command, job.target.port) == (("/srv/shop", "--name", "a b"), 8123)
    assert job.load.command == ("wrk", "-d", "5s", "http://{host}:8123/")
    assert "/etc/shop" in imported.text
    (tmp_path / "docker-compose.yml").write_text("services: [")
    assert "could not be read" in convert(CURRENT)[1].text


def test_files_read_the_same_however_they_were_saved(convert):
    head = '\ufeff<?xml version="1.0" encoding="UTF-8"?>\n<!-- <step>9</step> -->\n'
    saved = (head + CURRENT.replace("<step>10<", "<step>\n 1<!-- x -->0 <")).replace("\n", "\r\n")
    assert convert(saved)[1] == convert(CURRENT)[1]
    tables = [tomllib.loads(convert(text)[1].text) for text in (xml("conf", CURRENT), CURRENT)]
    assert tables[0] == tables[1]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "no parameters"),
        ("<a>\n<b>\n</a>", "mismatched tag at line 3"),
        ('<!DOCTYPE a [<!ENTITY e "ee">]><a>&e;</a>', "DOCTYPE"),
        ("<a>" * 50_000 + "</a>" * 50_000, "no parameters"),
        (" " * (2 << 20), "too large"),
        (number("A", 1, 5, 2), "A has no range"),
        (number("A", 1, -1, 2), "<minimum> of A is '-1'"),
        (number("A", 1, 1, 2, step=0), "<step> of A is 0"),
        (number("A", 1, 1, 2) * 2, "used twice"),
        (number("A", 1, 1, 2, level="boot"), "'boot'"),
        (CURRENT.replace("MIPS", "best"), "<version> is 'best'"),
        (CURRENT.replace("2.5", "nan"), "<min_temp> is 'nan'"),
    ],
    ids=lambda text: text[:24],
)
def test_a_bad_file_is_explained(convert, text, said):
    with pytest.raises(BadInput, match=re.escape(said)):
        convert(text)


PIECES = st.text(max_size=6) | st.sampled_from(
    ["", "0", "7", "9" * 30, "port", "a\n[tune]", '"""', "\\", "{x}", "&#13;", "&#127;", "<a/>"]
)


@settings(
    max_examples=150, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(st.sampled_from([CURRENT, OLD]), st.lists(st.tuples(st.integers(0, 99), PIECES), max_size=3))
def test_a_changed_file_is_refused_or_gives_a_job(tmp_path, text, changes):
    for index, piece in changes:
        values = list(re.finditer(r"(?<=>)[^<]*(?=</)", text))
        start, end = values[index % len(values)].span()
        text = text[:start] + piece + text[end:]
    (tmp_path / "conf.xml").write_text(text, encoding="utf-8")
    try:
        imported = import_sgxtuner(tmp_path / "conf.xml")
    except BadInput:
        return
    (tmp_path / "job.toml").write_text(imported.text, encoding="utf-8")
    assert read_plan(read_job(tmp_path / "job.toml")).objective.metric in ("throughput", "latency")
    assert all(note.isprintable() for note in imported.notes)


@pytest.mark.parametrize("prefix", ["", "MUSL_", "SCONE_", "sgxlkl_", "OTHER_"])
def test_a_knob_is_a_setting_under_each_runtimes_prefix(tmp_path, prefix):
    name, path = f"{prefix}ESLEEP", tmp_path / "conf.xml"
    bounds = "<minimum>1</minimum><maximum>4</maximum>"
    path.write_text(f"<int-parameter><name>{name}</name>{bounds}</int-parameter>")
    parameters = tomllib.loads(import_sgxtuner(path).text)["parameters"]
    settings = {
        each["setting"]: each["default"] for each in parameters.values() if "setting" in each
    }
    known = {"esleep": 1, "runtime": "scone", "calling": "mn"}
    assert settings == ({} if prefix == "OTHER_" else known)
