"""A job inside an image: what it sees, who it is, and what it leaves behind."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import users
from enclavelab.cli.app import run
from enclavelab.core.cache import cache_folder
from enclavelab.core.errors import BadInput, JobFailed
from enclavelab.jobs import Job, Launch, read_job, run_job
from enclavelab.jobs.reading import job_from_command_line
from enclavelab.processes.containers.identities import changed
from enclavelab.profiles.recording.recorder import record
from images import busybox, layer, script, symlink, write_layout
from support import need

ACCOUNTS = {
    "etc/passwd": b"root:x:0:0::/root:/bin/sh\napp:x:999:998::/home/app:/bin/sh\n",
    "etc/group": b"root:x:0:\napp:x:998:\nstaff:x:50:app\n",
}
SAME = 0xFFFFFFFF
RECORD_TWICE = """
import os, sys
from enclavelab.jobs import Job, Launch
from enclavelab.profiles.recording.recorder import record
target = {"image": sys.argv[1], "volumes": ["data:/data"]}
job = Job(target=target, load={"command": "ab -n 5 http://127.0.0.1:{port}/page"})
for on_copy in True, False:
    profile = record(job, "job.profile", launch=Launch(on_copy=on_copy))
    print(profile.run.load.operations, os.listdir("data"))
"""


def image(folder, files=None, **config):
    return write_layout(folder / "image", [layer(busybox() | ACCOUNTS | (files or {}))], **config)


def printed(job, **launch):
    return run_job(job, Launch(output="capture", **launch)).raw_output.splitlines()


def shell(reference, script, **target):
    return Job(target={"image": reference, "command": ["sh", "-c", script], **target})


def test_the_image_gives_the_command_environment_folder_and_user(tmp_path, monkeypatch):
    monkeypatch.setenv("OF_THE_HOST", "1")
    script = "echo $0 $A $B $HOME ${OF_THE_HOST-no} $(pwd) $(id -u):$(id -g)"
    config = {"Entrypoint": ["sh", "-c", script], "Cmd": ["{port}"], "Env": ["A=a", "B=b"]}
    reference = image(tmp_path, WorkingDir="/unmade", User="app:staff", **config)
    assert printed(Job(target={"image": reference})) == ["{port} a b /home/app no /unmade 999:50"]
    own = {"image": reference, "command": "mine", "env": {"B": "c"}, "cwd": "/etc"}
    assert printed(Job(target=own)) == ["mine a c /home/app no /etc 999:50"]


def test_each_run_starts_clean_and_only_an_asked_run_changes_a_volume(tmp_path):
    (data := tmp_path / "data").mkdir()
    script = (
        "cat /count /tmp/count /dev/shm/count 2>/dev/null; rm /etc/group; touch /ro/x 2>/dev/null; "
        "for at in '' /tmp /dev/shm /data; do echo 1 >> $at/count; done; wc -l < /data/count"
    )
    (path := tmp_path / "job.toml").write_text(
        f"[target]\nimage = 'oci:image:latest'\ncommand = {json.dumps(['sh', '-c', script])}\n"
        "volumes = ['data:/data', 'data:/ro:ro']"
    )
    image(tmp_path)
    job = read_job(path)
    assert [printed(job, on_copy=copy) for copy in (False, True, False)] == [["1"], ["2"], ["2"]]
    assert os.listdir(data) == ["count"]
    assert job.root().exists("/etc/group")
    assert not job.root().exists("/count")


@pytest.mark.parametrize("options", ["z", "Z", "rw,z", "ro,z", "Z,ro", "cached"])
def test_a_volume_takes_the_options_of_docker(tmp_path, options):
    (data := tmp_path / "a:b").mkdir()
    command = ["sh", "-c", "touch /data/new; true"]
    volumes = [f"{data}:/data:{options}"]
    printed(job_from_command_line(command, image=image(tmp_path), volumes=volumes))
    assert os.listdir(data) == ([] if "ro" in options else ["new"])


def test_the_layer_is_removed(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    printed(shell(image(tmp_path), "mkdir -p /a/b; chmod 0 /a/b /a"))
    assert not os.listdir(cache_folder() / "writable-layers")


def test_links_where_things_are_mounted_stay_inside(tmp_path):
    for name in ("outside", "data"):
        (tmp_path / name).mkdir()
    out = str(tmp_path / "outside")
    links = {name: symlink(f"{out}/{name}") for name in ("etc/hosts", "dev", "proc", "w")}
    reference = image(tmp_path, links | {"data": symlink(f"../../../..{out}/d")}, WorkingDir="/w")
    script = "touch /data/x; grep -q localhost /etc/hosts && ls /proc/self/fd/0 /dev/urandom"
    job = shell(reference, script, volumes=[f"{tmp_path}/data:/data"])
    assert printed(job) == ["/dev/urandom", "/proc/self/fd/0"]
    assert (os.listdir(out), os.listdir(tmp_path / "data")) == ([], ["x"])


@pytest.mark.parametrize("name", ["etc", "work"])
def test_a_link_that_hides_behind_a_circle_of_links_is_refused(tmp_path, name):
    (outside := tmp_path / "outside").mkdir()
    files = {"loop": symlink("loop"), "out": symlink(outside), f"{outside}/file": b""}
    layers = [layer(busybox() | files), layer({name: symlink("missing/../loop/../out")})]
    reference = write_layout(tmp_path / "image", layers, WorkingDir="/work")
    with pytest.raises(BadInput, match="symbolic links"):
        printed(shell(reference, "true"))
    assert not os.listdir(outside)


def test_a_link_cannot_put_a_volume_in_the_place_of_the_image(tmp_path):
    (data := tmp_path / "data").mkdir()
    reference = image(tmp_path, {"data": symlink("/")}, WorkingDir="/unmade")
    with pytest.raises(BadInput, match="would hide the whole image"):
        printed(shell(reference, "true", volumes=[f"{data}:/data"]))
    assert not os.listdir(data)


def test_on_a_low_port_a_daemon_is_found_and_its_load_must_reach_it(tmp_path):
    need("ab", "apache2-utils")
    target = {"image": image(tmp_path), "command": "httpd -p 80 -h /etc", "port": 80}
    job = Job(target=target, load={"command": "ab -n 5 http://127.0.0.1:{port}/group"})
    assert run_job(job).load.operations == 5
    with pytest.raises(JobFailed, match="The load never reached"):
        run_job(Job(target=target, load={"command": "true"}))


def test_on_a_low_port_a_load_of_redirects_is_refused(tmp_path):
    need("wrk", "wrk")
    reply = rb"printf 'HTTP/1.0 302 Found\r\nLocation: /new\r\nContent-Length: 0\r\n\r\n'"
    reference = image(tmp_path, {"cgi-bin/old": script(b"#!/bin/sh\n" + reply)})
    target = {"image": reference, "command": "httpd -f -p 80 -h /", "port": 80}
    load = {"command": "wrk -t 1 -c 1 -d 1s --timeout 30s http://127.0.0.1:{port}/cgi-bin/old"}
    with pytest.raises(JobFailed, match="only redirects"):
        run_job(Job(target=target, load=load))


def test_an_entry_script_that_runs_itself_again_drops_its_privileges_once(tmp_path):
    script = b"""[ "$(id -u)" = 0 ] && { chown app:app /etc && su app -c 'sh /entry'; id -u; exit; }
        id -u; id -G"""
    job = Job(target={"image": image(tmp_path, {"entry": script}), "command": "sh /entry"})
    assert printed(job) == ["999", "998 50", "0"]
    profile = record(job, tmp_path / "job.profile")
    paths = {each.path for each in profile.files}
    assert {"/entry", "/etc/passwd"} <= paths
    assert not [path for path in paths if "enclavelab" in path or str(tmp_path) in path]


def test_pretended_ids_follow_the_rules_of_linux():
    assert changed((0, 0, 0), [7], True) == (7, 7, 7)
    assert changed((0, 0, 0), [SAME, 7, SAME], True) == (0, 7, 0)
    assert changed((0, 7, 0), [0], False) == (0, 0, 0)
    assert changed((0, 0, 0), [SAME, 7], True) == (0, 7, 7)
    with pytest.raises(PermissionError):
        changed((7, 7, 7), [0], False)


def test_a_template_is_brought_into_the_image(tmp_path):
    (tmp_path / "conf.in").write_text("size {size}\n")
    target = {"image": image(tmp_path), "command": "cat {conf}"}
    job = Job(target=target, templates={"conf": "conf.in"}, parameters={"size": 3})
    assert printed(job.in_folder(tmp_path)) == ["size 3"]


def test_a_load_gets_the_exposed_port(tmp_path):
    reference = image(tmp_path, Cmd=["httpd"], ExposedPorts={"8080/tcp": {}, "53/udp": {}})
    (path := tmp_path / "job.toml").write_text("target.image = 'image'\nload.command = 'a {port}'")
    for job in read_job(path), Job(target={"image": reference}, load={"command": "a {port}"}):
        assert job.command(job.load.command) == ["a", "8080"]
    assert Job(target={"image": reference}).target.port is None


def test_mistakes_are_explained(tmp_path):
    reference = image(tmp_path, ExposedPorts={"81/tcp": {}, "82/tcp": {}})
    for arguments, given, cause in [
        (["svc.tar"], {"image": None}, "--image svc.tar"),
        (["true"], {"image": None, "volumes": ["a:/b"]}, "belongs to an image"),
        ([], {}, "names no program"),
        ([sys.executable], {}, "not found in the image"),
        (["true"], {"volumes": ["a"]}, "is not SOURCE:/PATH"),
        (["true"], {"volumes": ["a:z"]}, "is not SOURCE:/PATH"),
        (["true"], {"volumes": ["a:/b:ro,rshared"]}, "'rshared' is no option"),
        (["true"], {"volumes": ["a:/b:ro,rw"]}, "both ro and rw"),
        (["true"], {"volumes": [f"{tmp_path}/none:/b"]}, "There is no"),
        (["true"], {"volumes": [f"{tmp_path}:/etc/passwd"]}, "Cannot put"),
        (["true"], {"load": "true"}, "exposes ports 81, 82"),
    ]:
        with pytest.raises(BadInput, match=cause):
            run_job(job_from_command_line(arguments, **{"image": reference} | given))


def test_a_relative_mount_is_refused(tmp_path, capsys):
    reference = image(tmp_path, Cmd=["true"])
    record(Job(target={"image": reference}), profile := tmp_path / "job.profile")
    for source in ["--image", reference], ["--profile", str(profile)]:
        assert run(["predict", "--mount", "data=encrypted", *source]) == 2
        assert "absolute path in the image" in capsys.readouterr().err


def test_forbidden_namespaces_are_explained(tmp_path):
    forbid = 'echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"'
    record = ["record", "-o", tmp_path / "p", "--image", image(tmp_path), "--", "true"]
    command = ["unshare", "-Ur", "sh", "-c", forbid, "-", sys.executable, "-m", "enclavelab"]
    done = subprocess.run([*command, *record], capture_output=True, text=True)
    assert done.returncode == 2
    assert "user.max_user_namespaces" in done.stderr


def test_an_ordinary_user_records_a_server_on_port_80_that_drops_privileges():
    need("ab", "apache2-utils")
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).chmod(0o777)
        (data := folder / "data").mkdir()
        user = users.nobody(folder)
        os.chown(data, users.NOBODY, users.NOBODY)
        user.options["env"]["XDG_CACHE_HOME"] = str(folder / "cache")
        entry = "chown app /data && date > /data/page && exec httpd -f -u app -p 80 -h /data"
        reference = image(folder, Cmd=["sh", "-c", entry], ExposedPorts={"80/tcp": {}})
        command = [user.python, "-c", RECORD_TWICE, reference]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, **user.options)
        assert done.stdout.splitlines() == ["5 []", "5 ['page']"], done.stderr
