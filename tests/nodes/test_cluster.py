"""One TLS cluster serves these tests. Each starts the nodes that it lacks."""

import json
import os
import socket
import ssl
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import psutil
import pytest

import enclavelab as package
import servers
from clusters import Machines, results
from enclavelab.core.errors import BadInput, EnclavelabError, JobFailed
from enclavelab.jobs import Job, Launch, run_job
from enclavelab.jobs.parameters import Parameter
from enclavelab.research.suite.running import bench
from enclavelab.tuning.cluster.certificates import make_certificates
from enclavelab.tuning.cluster.cluster import MOST_ATTEMPTS, Cluster
from enclavelab.tuning.cluster.interface import TaskLost
from enclavelab.tuning.search.loop import TrialSearch
from enclavelab.tuning.search.space import Dimension, Space
from enclavelab.tuning.search.trials import Budget, Evaluation
from enclavelab.tuning.tuning import tune
from support import enclavelab, eventually

HANG = 'sleep 600 & echo "$$ $!" > "$0.new"; mv "$0.new" "$0"; wait'


@pytest.fixture(scope="module")
def shared(tmp_path_factory) -> Iterator[Machines]:
    machines = Machines(tmp_path_factory.mktemp("cluster"))
    yield machines
    machines.close()


@pytest.fixture
def cluster(shared):
    def having(targets: str, loads: str = "") -> Machines:
        """At least these target nodes, and just these load nodes: a letter for each."""
        shared.kill(*({"x", "y", "plain"} & shared.processes.keys() - set(loads)))
        shared.add("target", *(set(targets) - shared.processes.keys()), host="127.0.0.2")
        shared.add("load", *(set(loads) - shared.processes.keys()), host="127.0.0.3")
        return shared

    return having


def running(job: Job):
    return lambda site: run_job(*site.adapt(job, Launch(output="capture")))


def hung(marker: Path) -> list[psutil.Process]:
    assert eventually(marker.exists)
    return [psutil.Process(int(pid)) for pid in marker.read_text().split()]


def node_of(process: psutil.Process, machines: Machines) -> str:
    ancestors = {parent.pid for parent in process.parents()}
    return next(name for name, node in machines.processes.items() if node.pid in ancestors)


def ended(processes: list[psutil.Process]) -> bool:
    return eventually(lambda: not any(each.is_running() for each in processes))


def test_an_excluded_node_gets_no_task_and_results_can_be_had_without_waiting(cluster):
    with cluster("abc").connect() as nodes:
        nodes.exclude("a")
        assert nodes.names() == nodes.idle() == ["b", "c"]
        nodes.submit(0, lambda site: 7, "a")
        arrived = []
        assert eventually(lambda: arrived.extend(nodes.arrived()) or arrived)
    assert [(done.node, done.value) for done in arrived] == [("b", 7)]


def test_a_search_loses_nothing_when_a_node_is_killed(cluster, tmp_path):
    machines, marker, victims = cluster("abc"), tmp_path / "hung", []

    def evaluate(config, site):
        hangs = config["x"] == 5 and not marker.exists()
        command = ["sh", "-c", HANG, str(marker)] if hangs else ["true"]
        run_job(*site.adapt(Job(target={"command": command}), Launch(output="capture")))
        return Evaluation(10.0 - abs(config["x"] - 5))

    def watch(_):
        if marker.exists() and not victims:
            victims.extend(hung(marker))
            machines.kill(node_of(victims[0], machines))

    with machines.connect() as nodes:
        assert nodes.names() == ["a", "b", "c"]
        found = TrialSearch(
            evaluate,
            Space((Dimension("x", range(8), ordered=True),)),
            {"x": 0},
            strategy="random",
            budget=Budget(trials=12),
            nodes=nodes,
            watch=watch,
        ).run()
        survivors = nodes.names()
    assert [trial.number for trial in found.trials] == list(range(len(found.trials)))
    assert {trial.config["x"] for trial in found.trials} == set(range(8))
    assert all(trial.evaluation.value == 10 - abs(trial.config["x"] - 5) for trial in found.trials)
    assert found.best == {"x": 5}
    assert len(survivors) == 2
    assert next(trial.node for trial in found.trials if trial.config["x"] == 5) in survivors
    assert len(victims) == 2
    assert ended(victims)


def test_a_client_needs_a_certificate_of_the_clusters_authority(cluster, tmp_path):
    machines = cluster("")
    place = machines.address.removeprefix("tls://")
    make_certificates(tmp_path)
    (tmp_path / "authority.pem").write_bytes((machines.tls / "authority.pem").read_bytes())
    for tls in (None, tmp_path):
        with pytest.raises(BadInput, match="refuses this client"):
            Cluster(place, tls, patience=0.3)

    def greeting(*pair: Path) -> bytes:
        context = ssl.create_default_context(cafile=machines.tls / "authority.pem")
        context.check_hostname = False
        if pair:
            context.load_cert_chain(*pair)
        host, port = place.split(":")
        try:
            with context.wrap_socket(socket.create_connection((host, int(port)), 60)) as stream:
                return stream.recv(1)
        except (ssl.SSLError, ConnectionError):
            return b""

    assert greeting(machines.tls / "client.pem", machines.tls / "client.key")
    assert not greeting(tmp_path / "client.pem", tmp_path / "client.key")
    assert not greeting()


def test_each_process_listens_on_one_loopback_port(cluster):
    for process in cluster("a").processes.values():
        sockets = psutil.Process(process.pid).net_connections()
        (only,) = (each.laddr for each in sockets if each.status == psutil.CONN_LISTEN)
        assert only.ip.startswith("127.")


def test_another_version_is_refused(cluster, monkeypatch):
    machines, theirs = cluster("a"), package.__version__
    monkeypatch.setattr(package, "__version__", "99.0")
    with pytest.raises(BadInput, match=f"has enclavelab {theirs}, and this machine has 99.0"):
        machines.connect()


def test_errors_come_back_and_a_deadly_task_is_given_up(cluster, tmp_path):
    def deadly(_):
        with open(tmp_path / "attempts", "a") as file:
            file.write("x")
        os._exit(1)

    with cluster("a").connect() as nodes:
        nodes.submit(0, running(Job(target={"command": ["true"]}).in_folder(tmp_path / "no")), "a")
        with pytest.raises(BadInput, match="On node a: Cannot enter the folder"):
            results(nodes)
        nodes.submit(1, deadly)
        with pytest.raises(TaskLost) as lost:
            results(nodes)
    assert lost.value.key == 1
    assert (tmp_path / "attempts").read_text() == "x" * MOST_ATTEMPTS


def test_closing_the_client_ends_its_trials(cluster, tmp_path):
    marker = tmp_path / "hung"
    with cluster("a").connect() as nodes:
        nodes.submit(0, running(Job(target={"command": ["sh", "-c", HANG, str(marker)]})))
        processes = hung(marker)
    assert ended(processes)


def test_bench_resumes_after_its_client_is_killed(cluster, tmp_path):
    machines, marker = cluster("a"), tmp_path / "hung"
    scripts = {"one": "echo >> runs", "two": f'test -e "$0" && exit; {HANG}'}
    for name, script in scripts.items():
        command = json.dumps(["sh", "-c", script, str(marker)])
        (tmp_path / f"{name}.toml").write_text(f"[target]\ncommand = {command}\n")
    arguments = ["bench", tmp_path, "--on", "native", "--runs", "2", "--warmup", "0", "--json", "-"]
    arguments += ["--cluster", machines.address, "--tls", machines.tls]
    journals = Path(os.environ["XDG_CACHE_HOME"], "enclavelab", "bench")
    with subprocess.Popen([sys.executable, "-m", "enclavelab", *arguments]) as client:
        try:
            processes = hung(marker)
            assert eventually(lambda: any("one.toml" in j.read_text() for j in journals.iterdir()))
        finally:
            client.kill()
    assert ended(processes)
    marker.write_text("")  # with content it is a new input of the job, which voids the journal
    again = enclavelab(*arguments)
    assert again.returncode == 0, again.stderr
    result = json.loads(again.stdout)
    assert result["resumed"] == 2
    assert (tmp_path / "runs").read_text() == "\n\n"
    assert [s["order"] for entry in result["results"] for s in entry["samples"]] == [0, 1, 2, 3]
    assert {entry["node"] for entry in result["results"]} == result["nodes"].keys()


def test_redis_is_loaded_from_load_nodes_and_two_share_a_machine(cluster, tmp_path, free_port):
    machines, job = cluster("ab", "xy"), servers.redis(tmp_path, free_port)
    # Each waits for the other, so both servers are up at once.
    meet = 'echo $PPID > "at-$0-$1"; until [ $(ls at-* | wc -l) = 2 ]; do sleep 0.02; done; sleep 1'
    load = job.load.model_copy(update={"prepare": ["sh", "-c", meet, "{host}", "{port}"]})
    with machines.connect() as nodes:
        for key in range(2):
            nodes.submit(key, running(job.model_copy(update={"load": load})))
        assert eventually(lambda: sum(bool(f.read_text()) for f in tmp_path.glob("at-*")) == 2)
        marks = list(tmp_path.glob("at-127.0.0.2-*"))
        parents = [psutil.Process(int(mark.read_text())) for mark in marks]
        assert {node_of(parent, machines) for parent in parents} == {"x", "y"}
        for outcome in (done.value for done in results(nodes, 2)):
            assert outcome.load.operations == 20000
            assert outcome.seconds >= 0.9 * outcome.load.seconds
            assert outcome.cpu_seconds > 0
            assert outcome.load_cpu_seconds > 0

        failing = job.load.model_copy(update={"command": ["sh", "-c", "echo no >&2; exit 3"]})
        nodes.submit(2, running(job.model_copy(update={"load": failing})))
        with pytest.raises(JobFailed, match=r"On load node [xy]: .* status 3") as failure:
            results(nodes)
        assert failure.value.output == "no"

        result = bench(["servers/redis"], on=["native"], quick=True, nodes=nodes)
    result.raise_if_failed()
    assert {(entry.node, *entry.load_processors) for entry in result.results} == {("a",)}


def test_a_clients_tasks_share_one_process_on_each_node(cluster, tmp_path, free_port):
    machines, job = cluster("a", "x"), servers.redis(tmp_path, free_port)
    workers = [psutil.Process(machines.processes[name].pid) for name in "ax"]
    failing = job.load.model_copy(update={"command": ["false"]})
    with machines.connect() as nodes:
        nodes.submit(0, running(job.model_copy(update={"load": failing})), "a")
        with pytest.raises(JobFailed, match="On load node x"):
            results(nodes)
        agents = [worker.children() for worker in workers]
        nodes.submit(1, running(job), "a")
        assert results(nodes)[0].value.load.operations == 20000
        assert [worker.children() for worker in workers] == agents
    assert list(map(len, agents)) == [1, 1]


def test_a_study_does_not_resume_with_its_load_in_another_place(cluster, tmp_path, free_port):
    job = servers.redis(tmp_path, free_port)
    job = job.model_copy(update={"parameters": {"unused": Parameter(min=1, max=2, env="UNUSED")}})
    options = {"on": "native", "budget": 1, "load_curve": False, "study": tmp_path / "study.db"}
    tune(job, strategy="random", rounds=3, **options)
    machines = cluster("a", "x")
    with pytest.raises(BadInput, match="the load was beside the server and is on a load node"):
        tune(job, strategy="random", cluster=machines.address, tls=machines.tls, **options)


def test_a_trial_outlives_its_load_node_and_a_plain_worker_joins(cluster, tmp_path, free_port):
    machines, marker = cluster("a", "x"), tmp_path / "hung"
    job = servers.redis(tmp_path, free_port)
    prepare = ["sh", "-c", f'test -e "$0" && exit; {HANG}', str(marker)]
    job = job.model_copy(update={"load": job.load.model_copy(update={"prepare": prepare})})
    with machines.connect() as nodes:
        nodes.submit(0, running(job), "a")
        processes = hung(marker)
        tree = psutil.Process(machines.processes["a"].pid).children(recursive=True)
        (server,) = (each for each in tree if each.name() == "redis-server")
        machines.kill("x")
        machines.add_plain_worker("plain", "--resources", "load=1")
        assert ended([server, *processes])
        assert results(nodes)[0].value.load.operations == 20000


def test_having_no_nodes_left_is_an_error(cluster):
    machines = cluster("a")
    with machines.connect() as nodes:
        nodes.patience = 0.2
        nodes.submit(0, lambda _: time.sleep(600))
        machines.kill(*machines.processes.keys() - {"scheduler"})
        with pytest.raises(EnclavelabError, match="no target node for"):
            nodes.wait()
