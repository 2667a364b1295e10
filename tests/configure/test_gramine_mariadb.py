"""MariaDB with tables of its own, under the real gramine-direct by the printed steps alone."""

import getpass
import os
import shutil
import subprocess
from contextlib import contextmanager

import pytest

from enclavelab.jobs import Job, Launch
from enclavelab.profiles.recording import record
from enclavelab.runtimes.configuring.configuring import configure
from support import eventually, find_free_port
from under_gramine import SETTINGS, contents, copy_of, follow, needs_gramine

SERVER = shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")
pytestmark = [needs_gramine, pytest.mark.skipif(not SERVER, reason="MariaDB is not installed")]
ENGINES = {"used": "InnoDB", "unused": "InnoDB", "aria": "Aria", "isam": "MyISAM"}


def client(port):
    return ["mariadb", "--no-defaults", "-h127.0.0.1", f"-P{port}", "-uroot", "-N", "-e"]


@contextmanager
def serving(command, port, cwd):
    def ask(sql, check=True):
        done = subprocess.run([*client(port), sql], capture_output=True, text=True)
        assert not (check and done.returncode), done.stderr
        return done.stdout.split()

    with subprocess.Popen(command, cwd=cwd) as server:
        try:
            assert eventually(lambda: server.poll() is not None or ask("select 1", check=False))
            yield ask
            ask("shutdown")
            assert server.wait(100) == 0
        finally:
            server.kill()


def test_every_table_is_readable_and_the_original_is_unchanged(public_path):
    port, data, out = find_free_port(), public_path / "data", public_path / "out"
    known = subprocess.run([SERVER, "--no-defaults", "-v", "--help"], capture_output=True).stdout
    small = ["--innodb-buffer-pool-size=32M", "--innodb-log-file-size=8M"]
    for option in ("--innodb-buffer-pool-size-max=32M", "--innodb-use-native-aio=0"):
        small += [option] * (option.partition("=")[0].encode() in known)
    common = ["--no-defaults", f"--user={getpass.getuser()}", f"--datadir={data}", *small]
    install = ["mariadb-install-db", *common, "--auth-root-authentication-method=normal"]
    subprocess.run(install, check=True, capture_output=True)
    command = [SERVER, *common, "--bind-address=127.0.0.1", f"--port={port}"]
    command.append(f"--socket={data}/socket")
    with serving(command, port, public_path) as ask:
        ask("create database shop")
        for name, engine in ENGINES.items():
            ask(f"create table shop.{name} engine={engine} select '{name}-row' as a")

    sql = "select * from shop.used; create table shop.recorded select 'recorded-row' as a"
    target = {"command": command, "cwd": str(public_path), "port": port, "timeout": 100}
    job = Job(target=target, load={"command": [*client(port), sql]})
    profile = record(job, public_path / "p", launch=Launch(output="capture"))
    before, tables = contents(data), [*ENGINES, "recorded"]
    result = configure("gramine", profile, SETTINGS, out, on="gramine-direct")
    follow(result, slice(-1))
    with serving(result.next_commands[-1], port, out) as ask:
        for name in tables:
            assert ask(f"select * from shop.{name}") == [f"{name}-row"]
        ask("insert into shop.unused values ('new'); drop table shop.used")
    assert contents(data) == before
    assert not any(b"unused-row" in (text or b"") for _, text in contents(out).values())

    (back,) = result.other_steps
    follow(result.model_copy(update={"next_commands": back.commands}))
    with serving([*command, f"--datadir={copy_of(data, out, 'decrypted')}"], port, out) as ask:
        assert ask("select * from shop.unused") == ["unused-row", "new"]
        assert ask("show tables from shop") == ["aria", "isam", "recorded", "unused"]
