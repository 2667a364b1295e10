"""A canary in a job's arguments, variables and output is in nothing that is shown or shared."""

import json
import stat

import pytest

from enclavelab.cli.app import run
from enclavelab.core.cache import cached
from enclavelab.core.errors import JobFailed
from enclavelab.jobs import Job, Launch, run_job
from enclavelab.profiles import open_profile
from enclavelab.report.csv import csv_text
from enclavelab.report.views import records_of
from enclavelab.results import read_result, write_result
from support import RELEASED, job_in, need

CANARY = "CANARY"
PRINTED = "CANARY-printed"
SCRIPT = """\
test "$1 $3 $PLAIN" = "--password=CANARY-1 CANARY-3 CANARY-3" || exit 9
if [ "$4" = 3 ]; then echo "$@" "$UNUSED" CANARY-printed; exit 1; fi
"""
JOB = """
[target]
command = [
    "sh", "app.sh", "--password=CANARY-1", "postgres://u:CANARY-2@h/db", "CANARY-3", "{n}",
    "{token}",
]
env = { PLAIN = "CANARY-3", UNUSED = "CANARY-4" }
[parameters]
n = { choices = [1, 2, 3] }
token = "CANARY-5"
"""
RESULT = "--json out/result.json --html out/page.html"
ONCE = "--runs 1 --warmup 0"


@pytest.fixture(autouse=True)
def _job(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "app.sh").write_text(SCRIPT)
    (tmp_path / "job.toml").write_text(JOB)
    (tmp_path / "out").mkdir()


def is_private(path):
    return stat.S_IMODE(path.stat().st_mode) == 0o600


def leaks(folder):
    """The files there that hold a canary, but for those that only their owner can read."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert files
    shared = {".json", ".html", ".svg", ".csv", ".md", ".db", ".toml", ".template", ".manifest"}
    return [
        path.name
        for path in files
        if CANARY.encode() in path.read_bytes() and (path.suffix in shared or not is_private(path))
    ]


def export():
    assert (
        run(["report", "out/result.json", "--export", "out/files", "--format", "svg,csv,md"]) == 0
    )


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ("predict job.toml", 0),
        ("advise job.toml", 0),
        (f"run {ONCE} job.toml", 0),
        (f"run {ONCE} --on native --sweep n=1,3 job.toml", 1),
        (f"bench {ONCE} --on native --csv out/runs.csv job.toml", 0),
        ("configure gramine -o out/made job.toml", 0),
        ("configure occlum -o out/made job.toml", 0),
        ("configure scone -o out/made job.toml", 0),
        ("tune --on native --budget 4 --study out/study.db -o out/best job.toml", 0),
    ],
)
def test_a_command_shares_no_secret(words, status, tmp_path, capfd):
    assert run([*words.split(), *RESULT.split()]) == status
    export()
    screen = "".join(capfd.readouterr())
    assert CANARY not in screen.replace(PRINTED, "")
    assert leaks(tmp_path / "out") == []
    if status:
        assert f"--password=*** postgres://u:***@h/db *** 3 *** *** {PRINTED}" in screen


def test_a_runtime_that_can_only_publish_its_arguments_is_refused(tmp_path, capfd):
    assert run(["configure", "sgx-lkl", "-o", "out", "job.toml"]) == 2
    screen = "".join(capfd.readouterr())
    assert "holds a secret" in screen
    assert CANARY not in screen
    assert not list((tmp_path / "out").iterdir())


def test_a_profile_keeps_the_secret_for_its_owner_and_passes_it_to_nothing(tmp_path, capfd):
    assert run(["record", "-o", "app.profile", "job.toml"]) == 0
    assert "only you can read app.profile" in capfd.readouterr().err
    assert is_private(tmp_path / "app.profile")
    (tmp_path / "own.manifest").write_text(
        'libos.entrypoint = "/bin/sh"\nloader.argv = ["sh", "--password=CANARY-6"]\n'
        'loader.env.DB_PASSWORD = "CANARY-7"\n'
    )
    for words, status in [
        ("predict --profile app.profile --json out/a.json", 0),
        ("predict --profile app.profile --platform skylake --json out/b.json", 0),
        (f"compare out/a.json out/b.json {RESULT}", 0),
        ("configure gramine --profile app.profile -o out/made --json out/c.json", 0),
        ("configure --check own.manifest --profile app.profile --json out/d.json", 3),
        ("report out/c.json out/d.json -o out/both.html", 0),
    ]:
        assert run(words.split()) == status
    export()
    assert CANARY not in "".join(capfd.readouterr())
    assert leaks(tmp_path / "out") == []


def test_a_profile_without_a_secret_is_an_ordinary_file(tmp_path, capfd):
    assert run(["record", "-o", "app.profile", "--", "true", "--key-size", "16"]) == 0
    assert "only you" not in capfd.readouterr().err
    assert (tmp_path / "app.profile").stat().st_mode == (tmp_path / "job.toml").stat().st_mode


def test_a_loads_secret_is_in_no_profile_and_is_not_said_to_be(tmp_path, free_port, capfd):
    need("redis-benchmark", "redis-tools")
    server = [need("redis-server", "redis-server"), "--bind", "127.0.0.1", "--port", "{port}"]
    load = "redis-benchmark -p {port} -n 300 echo 'Authorization: Bearer CANARY-1'"
    job = ["--port", str(free_port), "--load", load, "--", *server, "--save", ""]
    assert run(["record", "-o", "app.profile", *job]) == 0
    assert run(["configure", "gramine", "-o", "out", "--profile", "app.profile"]) == 0
    assert "a secret" not in " ".join("".join(capfd.readouterr()).split())
    recorded = open_profile("app.profile").run
    assert recorded.load_command[-1] == "Authorization: Bearer ***"
    assert CANARY not in recorded.model_dump_json()
    assert (tmp_path / "app.profile").stat().st_mode == (tmp_path / "job.toml").stat().st_mode


def test_a_secret_that_the_target_and_the_load_share_is_known_in_both():
    job = Job(
        target={"command": "app CANARY-1 --password=CANARY-2", "port": 8000},
        load={"command": "client --token CANARY-1 CANARY-2"},
    )
    assert job.argument_secrets() == ["CANARY-1", "CANARY-2"]
    assert job.masked(job.load.command) == ["client", "--token", "***", "***"]


def test_a_variable_of_the_shell_marks_an_argument(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("SECRET", "CANARY-8")
    assert (
        run(
            [
                "predict",
                "--json",
                "out/result.json",
                "--",
                "true",
                "CANARY-8",
                "--token",
                "CANARY-9",
            ]
        )
        == 0
    )
    screen = capfd.readouterr().out
    assert CANARY not in screen
    assert "-- true '***' --token '***'" in screen
    assert read_result("out/result.json").command == ["true", "***", "--token", "***"]


def test_a_servers_password_and_its_loads_are_kept_out(tmp_path, free_port, capfd):
    need("redis-benchmark", "redis-tools")
    server = [need("redis-server", "redis-server"), "--bind", "127.0.0.1", "--port", "{port}"]
    server += ["--save", "", "--requirepass", "CANARY-1"]
    load = "redis-benchmark -p {port} -a CANARY-1 -n 300 -t get"
    job = ["--port", str(free_port), "--prepare", "redis-cli -p {port} -a CANARY-1 ping"]
    assert run(["predict", "--json", "out/a.json", *job, "--load", load, "--", *server]) == 0
    failing = "sh -c 'echo \"$0\"; exit 1' --api-key=CANARY-2"
    words = f"run {ONCE} --on native --json out/b.json".split()
    assert run([*words, *job, "--load", failing, "--", *server]) == 1
    screen = "".join(capfd.readouterr())
    assert CANARY not in screen
    assert "| --api-key=***" in screen
    assert leaks(tmp_path / "out") == []


def test_a_secret_is_masked_before_a_long_line_is_cut(tmp_path):
    job = job_in(
        tmp_path,
        """[target]
        command = ["sh", "-c", "printf '%230s%s\\n' x \\"$V\\"; exit 1"]
        env.V = "CANARY-and-more\\nCANARY-second-line"
        """,
    )
    with pytest.raises(JobFailed) as failed:
        run_job(job, Launch(output="capture"))
    assert failed.value.output.split() == ["x***", "***"]


def test_results_from_before_secrets_were_masked_open_and_give_clean_pages(tmp_path):
    command = ["redis-server", "--requirepass", "CANARY1"]
    kinds = ["measurement", "configuration", "study"]
    old = {kind: json.loads((RELEASED / f"{kind}.json").read_text()) for kind in kinds}
    failure = {"order": 9, "warmup": False, "cause": "It failed.", "fix": "", "output": PRINTED}
    old["measurement"]["results"][0] |= {"command": command, "failures": [failure]}
    old["configuration"]["files"][0]["text"] += f"loader.argv = {json.dumps(command, indent=2)}"
    old["configuration"]["values"] += [
        {"key": "loader.argv", "value": " ".join(command), "reason": ""},
        {"key": "loader.env.TOKEN", "value": "CANARY2", "reason": ""},
    ]
    old["configuration"]["next_commands"].append(command)
    old["study"]["trials"][0] |= {"error": "It failed.", "log": PRINTED}
    for kind, fields in old.items():
        (tmp_path / kind).write_text(json.dumps(fields | {"command": command}))
        write_result(read_result(kind), f"out/{kind}.json")
    words = ["-o", "out/page.html", "--export", "out", "--format", "svg,csv,md"]
    assert run(["report", *kinds, *words]) == 0
    assert leaks(tmp_path / "out") == []
    measurement = read_result("measurement")
    assert measurement.results[0].failures[0].output == PRINTED
    assert CANARY not in csv_text(records_of(measurement))


def test_a_password_that_is_an_ordinary_word_spoils_nothing_else(tmp_path):
    fields = json.loads((RELEASED / "measurement.json").read_text())
    (tmp_path / "old").write_text(json.dumps(fields | {"command": ["a", "--password=native"]}))
    measurement = read_result("old")
    assert measurement.command == ["a", "--password=***"]
    assert measurement.results == read_result(RELEASED / "measurement.json").results


def test_a_sweep_whose_points_would_have_one_name_is_refused(capfd):
    assert run(["run", "--sweep", "token=first,second", "job.toml"]) == 2
    assert "differ only in a secret" in capfd.readouterr().err


def test_a_builds_path_is_no_plain_hash_of_its_recipe(tmp_path, monkeypatch):
    def name(cache):
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / cache))
        return cached("templates", "password weak", lambda _: []).parent.name

    assert name("one") == name("one") != name("another")
