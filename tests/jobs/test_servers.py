import os
import shutil
import socket
import sys

import pytest

import servers
from enclavelab.core.errors import BadInput, JobFailed
from enclavelab.jobs import Job, Launch, Load, read_job, run_job, serve
from enclavelab.jobs.ports import accepts
from enclavelab.processes import tree
from support import ROOT, find_free_port, need

BURN = "import time\nwhile time.process_time() < 0.5: pass\n"
LISTEN = """
import socket, sys
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
while True:
    exec(listener.accept()[0].makefile().read())
"""
SEND = "import socket, sys; socket.create_connection(('127.0.0.1', {port})).send(b'%s')"


def toy_job(port, load, server=LISTEN, listen_on="{port}", **target):
    """A server that runs the Python that it is sent."""
    command = [sys.executable, "-c", server, listen_on]
    return Job(target={"command": command, "port": port, **target}, load=load)


def python(script, **load):
    return {"command": [sys.executable, "-c", script], **load}


@pytest.fixture(autouse=True)
def nothing_is_left_running():
    yield
    assert tree.descendants(os.getpid()) == []


@pytest.mark.parametrize("name", servers.SERVERS)
def test_real_servers(name, public_path, free_port):
    outcome = run_job(servers.SERVERS[name](public_path, free_port))
    assert outcome.load.operations > 0
    assert outcome.load.connections >= 8
    assert min(outcome.cpu_seconds, outcome.load_cpu_seconds, outcome.peak_resident_bytes) > 0
    assert outcome.warnings == ()
    assert not accepts("127.0.0.1", free_port)


@pytest.mark.parametrize(
    ("name", "package", "load_package"),
    [
        ("redis", "redis-server", "redis-tools"),
        ("memcached", "memcached", "libmemcached-tools"),
        ("nginx", "nginx-light", "wrk"),
    ],
)
def test_example_jobs(name, package, load_package, tmp_path, free_port):
    folder = shutil.copytree(ROOT / "examples", tmp_path / "examples")
    job = read_job(folder / f"{name}.toml")
    need(job.target.command[0], package)
    need(job.load.command[0], load_package)
    for path in (folder / f"{name}.toml", folder / "nginx/nginx.conf"):
        text = path.read_text().replace(str(job.target.port), str(free_port))
        path.write_text(text.replace(" 3s", " 1s").replace('"3s"', '"1s"').replace("0000 ", "000 "))
    assert run_job(read_job(folder / f"{name}.toml")).load.operations > 0


def test_a_server_can_take_several_loads(public_path, free_port):
    with serve(servers.redis(public_path, free_port)) as server:
        first = server.run_load()
        second = server.run_load(Load(command="redis-benchmark -p {port} -t set,get -n 3000 -q"))
    assert (first.load.operations, second.load.operations) == (20000, 6000)
    assert first.window_end_ns < second.window_start_ns


def test_a_daemonising_server(tmp_path, free_port):
    command = f"{need('redis-server', 'redis-server')} --bind {{host}} --port {{port}}"
    job = Job(
        target={"command": f"{command} --daemonize yes --pidfile pid", "port": free_port},
        load={"command": "redis-benchmark -p {port} -t get -n 2000"},
    )
    assert run_job(job.in_folder(tmp_path)).cpu_seconds > 0
    assert not accepts("127.0.0.1", free_port)


def test_cpu_time_is_the_servers_in_the_window_only(free_port):
    load = python(BURN + SEND % "pass", connections=3)
    outcome = run_job(toy_job(free_port, load, server=BURN + LISTEN))
    assert outcome.cpu_seconds < 0.25 < outcome.load_cpu_seconds
    assert (outcome.load.operations, outcome.load.connections, outcome.load_threads) == (None, 3, 1)


def booting(boot):
    """It listens at once, as gunicorn's master does, and takes connections only after `boot`."""
    return LISTEN.replace("while True:", f"{boot}\nwhile True:")


@pytest.mark.parametrize("offline", [False, True], ids=["shared-network", "own-network"])
def test_the_load_waits_until_the_server_takes_connections(tmp_path, free_port, offline):
    mark = str(tmp_path / "booted")
    server = booting(f"{BURN}open({mark!r}, 'w').close()")
    load = python(f"open({mark!r}); {SEND % 'pass'}")
    outcome = run_job(toy_job(free_port, load, server), Launch(on_copy=offline, offline=offline))
    assert outcome.cpu_seconds < 0.25
    assert outcome.warnings == ()


def test_an_idle_server_that_takes_no_connection_is_not_waited_for_but_warned_of(
    free_port, monkeypatch
):
    monkeypatch.setattr("enclavelab.jobs.server._IDLE_SECONDS", 0.1)
    job = toy_job(free_port, None, booting("import time; time.sleep(600)"), ready_timeout=600)
    with serve(job) as server:
        (warning,) = server.hold(lambda: None, lambda: True).warnings
    assert "'prepare'" in warning


def test_a_server_that_is_still_starting_gets_its_load_with_a_warning(free_port):
    job = toy_job(free_port, {"command": "false"}, booting("while True: pass"), ready_timeout=5)
    with serve(job) as server:
        (warning,) = server.hold(lambda: None, lambda: True).warnings
        with pytest.raises(JobFailed, match="may still have been starting"):
            server.run_load()
    assert "ready_timeout" in warning


@pytest.mark.parametrize(("path", "message"), [("moved", "only redirects"), ("no", "HTTP error")])
def test_wrk_against_the_wrong_page_fails(public_path, free_port, path, message):
    with (
        serve(servers.nginx(public_path, free_port)) as server,
        pytest.raises(JobFailed, match=message),
    ):
        server.run_load(Load(command=f"wrk -t1 -c1 -d1s http://{{host}}:{{port}}/{path}"))


def test_redirects_can_be_allowed_and_errors_still_fail(public_path, free_port):
    ab, wrk = f"{need('ab', 'apache2-utils')} -n 50 -c 2", "wrk -t1 -c1 -d1s"
    with serve(servers.nginx(public_path, free_port)) as server:

        def load(tool, path, redirects):
            command = f"{tool} http://{{host}}:{{port}}/{path}"
            return server.run_load(Load(command=command, redirects=redirects)).load

        assert load(f"{ab} -v 2", "moved", True).operations == 50
        assert load(wrk, "moved", True).operations > 0
        for *arguments, message in [
            (ab, "moved", False, "'redirects = true'.*-v 2"),
            (ab, "moved", True, "Add -v 2"),
            (
                f"{ab} -v 2",
                "moved",
                False,
                r"(?s)redirect \(302\) for 50 of 50.*'redirects = true'",
            ),
            (f"{ab} -v 2", "no", True, r"HTTP error \(404\) for 50 of 50"),
        ]:
            with pytest.raises(JobFailed, match=message):
                load(*arguments)


@pytest.mark.parametrize("protocol", ["", "-B"], ids=["text", "binary"])
def test_memcaslap_errors_fail(public_path, free_port, protocol):
    command = servers.memcached(public_path, free_port).target.command
    job = Job(
        target={"command": [*command, "-I", "1k", "-o", "slab_chunk_max=512"], "port": free_port},
        load={"command": f"memcaslap -s {{host}}:{{port}} -x 200 -F mix.cnf -X 2000 {protocol}"},
    )
    with pytest.raises(JobFailed, match=r"too large|could not store"):
        run_job(job.in_folder(public_path))


def test_a_port_already_taken(free_port):
    with (
        socket.create_server(("127.0.0.1", free_port)),
        pytest.raises(BadInput, match=f"already in use by .*process {os.getpid()}"),
    ):
        run_job(toy_job(free_port, python("")))


def test_a_server_that_exits_shows_its_last_words(free_port):
    with pytest.raises(JobFailed, match="status 1 before it listened") as caught:
        run_job(toy_job(free_port, python(""), server="raise SystemExit('bad option')"))
    assert caught.value.output == "bad option"


def test_a_server_that_listens_elsewhere(free_port):
    other = find_free_port()
    with pytest.raises(JobFailed, match=f"It listens on 127.0.0.1:{other}"):
        run_job(toy_job(free_port, python(""), listen_on=other, ready_timeout=3))


def test_a_crash_is_blamed_on_the_server_and_not_its_load(free_port):
    load = python(SEND % "import os; os.kill(os.getpid(), 9)" + "; import time; time.sleep(600)")
    with pytest.raises(JobFailed, match=r"killed by SIGKILL .* during the load"):
        run_job(toy_job(free_port, load))


@pytest.mark.parametrize(
    ("load", "error", "message"),
    [
        ({"command": "sleep 600", "timeout": 0.2}, JobFailed, r"\(sleep\) was still running"),
        ({"command": "false"}, JobFailed, r"The load \(false\) exited with status 1"),
        ({"command": "true", "prepare": "false"}, JobFailed, "The preparing step"),
        ({"command": "no-such-load"}, BadInput, "Command not found: no-such-load"),
        (None, BadInput, "no load"),
    ],
)
def test_a_bad_load(free_port, load, error, message):
    with pytest.raises(error, match=message):
        run_job(toy_job(free_port, load))


def test_a_generator_may_prepare_without_printing_a_result(free_port):
    load = python(SEND % "pass", prepare=["env", "true", "pgbench", "-i"])
    assert run_job(toy_job(free_port, load)).exit_status == 0


def test_a_load_aimed_at_another_port_is_refused(free_port):
    other = find_free_port()
    load = {"command": [need("redis-benchmark", "redis-tools"), "-p", other]}
    with pytest.raises(BadInput, match=f"connects to port {other}"):
        run_job(toy_job(free_port, load))
