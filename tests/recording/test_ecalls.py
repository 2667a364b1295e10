"""Recording the calls of named library functions."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import programs
import servers
from enclavelab import _native
from enclavelab.core.errors import BadInput
from enclavelab.jobs import Job, Load, Target
from enclavelab.profiles import Profile, ecall_problems
from enclavelab.profiles.ecalls import ecall_library
from enclavelab.profiles.recording import record
from support import enclavelab, need

# For each case, each symbol's calls and syscalls. None is a number that depends on the C library.
KNOWN = {
    "threads": {"vault_syscalls": (400, 800)},
    "fork_and_exec": {"vault_syscalls": (300, 600)},
    "looked_up": {"vault_add": (2, 0)},
    "nested": {"vault_nested": (1, 1), "vault_add": (1, 0), "vault_syscalls": (0, 0)},
    "chosen": {"vault_chosen": (3, 0)},
    "registers": {"vault_sum": (1, 0), "vault_wide": (1, 0)},
    "exceptions": {"vault_throw": (3, None), "vault_catch": (3, 3)},
    "jumps": {"vault_jump": (5, 0)},
    "cancelled": {"vault_call": (1, None)},
    "coroutine": {"vault_call": (1, None), "vault_add": (1, 0)},
    "signalled": {"vault_add": (200_000, None)},
}


def link(library: Path, output: Path, *flags: str) -> Path:
    command = [need("g++", "g++"), "-O1", "-pthread", programs.source("vault_user"), library]
    subprocess.run([*command, "-o", output, *flags], check=True)
    return output


@pytest.fixture(scope="module")
def user(program, tmp_path_factory) -> Path:
    return link(program("libvault"), tmp_path_factory.mktemp("vault") / "user", "-Wl,-z,lazy")


def counts(profile: Profile) -> dict[str, int]:
    return {use.symbol: use.calls for use in profile.totals.ecalls}


@pytest.mark.parametrize("bind_now", ["", "1"])
@pytest.mark.parametrize("case", [case for _, case in programs.cases("vault_user")])
def test_calls_are_counted_and_behave_as_they_do_natively(recorded, user, tmp_path, case, bind_now):
    native = subprocess.run([user, case], capture_output=True, text=True, check=True).stdout
    command = ["sh", "-c", f"exec {user} {case} > said"]
    profile = recorded(*command, env={"LD_BIND_NOW": bind_now}, ecalls=list(KNOWN[case]))
    assert (tmp_path / "said").read_text() == native
    for use, (calls, syscalls) in zip(profile.totals.ecalls, KNOWN[case].values(), strict=True):
        assert (ecall_library(profile, use), use.calls) == ("libvault", calls)
        assert syscalls in (None, use.syscalls)


def test_an_old_hash_table_and_a_private_unwinder(recorded, tmp_path):
    library = tmp_path / "libvault.so"
    flags = ["-shared", "-fPIC", "-Wl,--hash-style=sysv,-z,noseparate-code", "-static-libgcc"]
    command = [need("g++", "g++"), *flags, programs.source("libvault"), "-o", library]
    subprocess.run(command, check=True)
    user = link(library, tmp_path / "user", "-no-pie")
    assert counts(recorded(user, "exceptions", ecalls=["vault_throw"])) == {"vault_throw": 6}


def test_time_inside_is_cpu_time(recorded, user):
    totals = recorded(user, "timed", ecalls=["vault_call"]).totals
    assert totals.ecalls[0].cpu_ns / totals.user_ns == pytest.approx(1 / 3, abs=0.12)


def test_calls_are_not_events_and_their_cost_is_the_recorders(recorded, user):
    profile = recorded(user, "signalled", ecalls=["vault_add"])
    assert profile.events < 100_000
    assert profile.totals.ecalls[0].cpu_ns < profile.totals.recorder_ns


def test_every_version_and_an_ifunc_of_the_c_library(recorded):
    script = """if True:
        import ctypes as c
        libc = c.CDLL(None)
        libc.dlvsym.restype = c.c_void_p
        for version in b"GLIBC_2.2.5", b"GLIBC_2.27":
            address = libc.dlvsym(None, b"exp2f", version)
            assert c.CFUNCTYPE(c.c_float, c.c_float)(address)(3) == 8
    """
    assert counts(recorded(sys.executable, "-c", script, ecalls=["exp2f"])) == {"exp2f": 2}


def test_a_library_that_is_opened_twice_and_mapped_as_data(recorded, program):
    script = f"""if True:
        import ctypes, _ctypes, mmap
        for _ in range(2):
            library = ctypes.CDLL("{program("libvault")}")
            assert library.vault_add(1) == 2
            _ctypes.dlclose(library._handle)
        with open("{program("libvault")}", "rb") as file:
            content, mapped = file.read(), mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        assert mapped[:] == content
    """
    assert counts(recorded(sys.executable, "-c", script, ecalls=["vault_add"])) == {"vault_add": 2}


def test_nginx_signs_once_for_each_handshake(public_path, free_port):
    job = servers.nginx(public_path, free_port)
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key -out certificate"
    subprocess.run(
        [need("openssl", "openssl"), *request.split()],
        cwd=public_path,
        check=True,
        capture_output=True,
    )
    settings = public_path / "nginx.conf"
    tls = "ssl; ssl_protocols TLSv1.3; ssl_certificate certificate; ssl_certificate_key key;"
    settings.write_text(settings.read_text().replace("reuseport;", tls))
    client = f"""if True:
        import socket, ssl
        for _ in range(20):
            connection = socket.create_connection(("127.0.0.1", {free_port}))
            with ssl._create_unverified_context().wrap_socket(connection) as tls:
                tls.sendall(b"GET /index.html\\r\\n")
                assert tls.recv(1) == b"x"
    """
    (public_path / "client.py").write_text(client)
    load = Load(command=[sys.executable, str(public_path / "client.py")])
    symbols = ["SSL_new", "EVP_DigestSign", "SSL_CTX_new"]
    profile = record(Job(target=job.target, load=load), public_path / "p", ecalls=symbols)
    begin, sign, _ = profile.totals.ecalls
    # OpenSSL asks for the signature's length, then for the signature.
    assert (begin.calls, sign.calls) == (20, 40)
    assert ecall_library(profile, sign).startswith("libcrypto.so")
    assert 0.01 < sign.cpu_ns / profile.totals.user_ns < 1
    (problem,) = ecall_problems(profile)
    assert "'SSL_CTX_new' was never called while the load ran" in problem.cause


def test_symbols_without_calls_are_explained_and_the_profile_is_kept(user, tmp_path):
    names = ["vault_syscalls", "vault_unused", "vault_data", "vault_sycalls"]
    flags = [f"--ecall={name}" for name in names]
    done = enclavelab("record", "-o", tmp_path / "p", *flags, "--", user, "plain")
    assert done.returncode == 0
    assert (tmp_path / "p").exists()
    for words in (
        "vault_syscalls (libvault): 100 calls",
        "'vault_unused' is in libvault, but was never called",
        "'vault_data' in libvault is data",
        "defines 'vault_sycalls'. Did you mean 'vault_syscalls'?",
    ):
        assert words in done.stderr


def test_a_static_program_is_named(recorded, program):
    profile = recorded(program("known", static=True), "ping_pong", 1, ecalls=["write"])
    assert "statically linked" in ecall_problems(profile)[0].cause


@pytest.mark.parametrize(
    ("names", "words"),
    [
        ([""], "not a symbol's name"),
        (["a,b"], "not a symbol's name"),
        ([os.fsdecode(b"\xff")], "not a symbol's name"),
        (["memcpy@GLIBC_2.14"], "Write 'memcpy'"),
        (["dlsym"], "return address"),
        (["x" * (_native.MAX_SYMBOL_BYTES + 1)], "longer than"),
        ([f"f{n}" for n in range(_native.MAX_ECALLS + 1)], "the limit is 64"),
    ],
)
def test_bad_names_are_refused_before_the_job_runs(tmp_path, names, words):
    job = Job(target=Target(command=["touch", str(tmp_path / "ran")]))
    with pytest.raises(BadInput, match=words):
        record(job, tmp_path / "p", ecalls=names)
    assert not list(tmp_path.iterdir())


def test_the_last_of_the_most_symbols_is_counted(recorded, user):
    names = [f"f{n}" for n in range(_native.MAX_ECALLS - 1)] + ["vault_chosen"]
    assert counts(recorded(user, "chosen", ecalls=names))["vault_chosen"] == 3
