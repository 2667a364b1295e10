"""The address and port that a job is given on a node. No server is started."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from enclavelab.core.errors import BadInput
from enclavelab.jobs import Job, Launch
from enclavelab.tuning.cluster.site import NodeSite, Placement
from support import eventually

BOTH = ("serve {host} {port}", "load {host} {port}")
FAR = "192.0.2.1"


def job_of(port: int, target: str, load: str, host: str = "127.0.0.1", **more) -> Job:
    server = {"command": target.split(), "port": port, "host": host}
    return Job(target=server, load={"command": load.split()}, **more)


def site(host: str = "127.0.0.1", load_node: str | None = None) -> NodeSite:
    return NodeSite(Placement("node", host, load_node), None)


@pytest.mark.parametrize(
    ("node", "load_node", "commands", "asked", "given"),
    [
        (FAR, "x", BOTH, "127.0.0.1", FAR),
        (FAR, None, BOTH, "127.0.0.1", "127.0.0.1"),
        ("127.0.0.2", "x", BOTH, "127.0.0.1", "127.0.0.2"),
        ("127.0.0.2", "x", ("serve", "load"), "127.0.0.1", "127.0.0.1"),
        ("127.0.0.2", "x", BOTH, "0.0.0.0", "127.0.0.2"),
        ("127.0.0.2", None, BOTH, "0.0.0.0", "127.0.0.2"),
    ],
)
def test_a_server_leaves_loopback_only_for_a_distant_load(
    free_port, node, load_node, commands, asked, given
):
    with site(node, load_node) as here:
        job, launch = here.adapt(job_of(free_port, *commands, asked), Launch())
    assert (job.target.host, job.target.port) == (given, free_port)
    assert bool(launch.load_elsewhere) == bool(load_node)


def test_a_distant_load_must_be_told_the_host(free_port):
    with site(FAR, "x") as here, pytest.raises(BadInput, match="not told where the server is"):
        here.adapt(job_of(free_port, BOTH[0], "load {port}"), Launch())


def test_a_port_in_a_template_moves_once(free_port, tmp_path):
    (tmp_path / "conf").write_text("listen {host}:{port}")
    job = job_of(free_port, "serve {conf}", BOTH[1], templates={"conf": "conf"}).in_folder(tmp_path)
    with site() as one, site() as other:
        ports = [each.adapt(job, Launch())[0].target.port for each in (one, other, other)]
    assert free_port == ports[0] != ports[1] == ports[2]


def test_nodes_take_turns_at_a_port_that_is_written_out(free_port):
    job = job_of(free_port, BOTH[0], f"load {{port}} :{free_port}")
    with ThreadPoolExecutor() as pool, site() as second:
        with site() as first:
            first.adapt(job, Launch())
            waiting = pool.submit(second.adapt, job, Launch())
            assert eventually(lambda: second.waited_seconds)
            assert not waiting.done()
        assert waiting.result()[0].target.port == free_port
