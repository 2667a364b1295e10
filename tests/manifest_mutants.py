"""Mutants of a tiny program's manifest, and what real Gramine does with each.

With Gramine on PATH, `python tests/manifest_mutants.py` writes manifests/mutants.jsonl anew.
Given SEED COUNT FILE, it tries others.

Each mutant goes to gramine-manifest and gramine-direct. One with a changed `sgx.` key also goes to
the signer and to gramine-sgx, which reads its keys before it looks for the hardware.

The review's rules were written with the 400 kept mutants in view. It refuses all 301 that Gramine
does, and accepts 95 of the 99 that ran. The other four have a stack or brk heap larger than the
enclave, or a malformed sealing mask, which by Gramine's source fail only in a real enclave.
"""

import json
import random
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

OBSERVED = Path(__file__).parent / "manifests/mutants.jsonl"
LIBC = "file:{{ gramine.runtimedir() }}"
MOUNTS, TRUSTED, ALLOWED = "fs.mounts", "sgx.trusted_files", "sgx.allowed_files"
MOCKS, ENTRY, LIBRARIES = (
    "sys.debug__mock_syscalls",
    "libos.entrypoint",
    "loader.env.LD_LIBRARY_PATH",
)
BASES = {
    "mounted": {
        ENTRY: "/app",
        LIBRARIES: "/lib",
        MOUNTS: [{"path": "/lib", "uri": LIBC}, {"path": "/app", "uri": "file:app"}],
        TRUSTED: [f"{LIBC}/ld-linux-x86-64.so.2", f"{LIBC}/libc.so.6", "file:app"],
    },
    "rooted": {
        ENTRY: "linked",
        LIBRARIES: "/lib:/libs",
        "loader.argv": ["linked", "a"],
        "fs.insecure__keys.default": "0f" * 16,
        MOUNTS: [
            {"path": "/lib", "uri": LIBC},
            {"path": "/tmp", "type": "tmpfs"},
            {"path": "/vault", "uri": "file:assets/", "type": "encrypted"},
        ],
        TRUSTED: ["file:linked", "file:libs/", "file:script", "file:app"],
        ALLOWED: [LIBC],
    },
}
HASH = "0" * 64
ANY = ["", "x", 0, 1, -1, True, False, 1.5, [], ["x"], {}, {"a": 1}]
URIS = ["file:absent", "file:absent/", "file:assets", "file:assets/", "file:notes", "file:notes/"]
URIS += ["assets/", "dev:assets", "dir:assets", "file:args", "file:empty", "file:dangling"]
PATHS = ["/", "", "/data", "data", "/data/", "/a/b/c", "/lib", "/app", "/app/x", "/notes/x", "/dev"]
PATHS += ["/proc", "/dev/shm", "/tmp", "/assets", "assets", "/notes", "/libs", "/vault", "/a"]
SIZES = ["0", "1M", "64K", "1001", "128M", "128m", "0128M", "3G", "128MB", " 64M", "+64M", "0x400"]
TYPES = ["chroot", "encrypted", "tmpfs", "untrusted_shm", "pseudo"]
FLAGS = """sgx.debug sgx.edmm_enable sgx.enable_stats sgx.preheat_enclave sgx.use_exinfo
loader.insecure__use_cmdline_argv loader.insecure__use_host_env sys.disallow_subprocesses
libos.check_invalid_pointers sys.enable_extra_runtime_domain_names_conf sgx.nonpie_binary
sgx.require_avx sgx.thread_num sys.enable_sigterm_injection libos.sync.enable"""
VALUES = {
    ENTRY: ["app", "./app", "/absent", "file:app", "/assets", "/notes", "/script", "/orphan"],
    LIBRARIES: ["/libs", "/lib/", "/x:/lib:/libs", "lib:libs", {"value": "/lib:/libs"}],
    "loader.env.A": [{"value": 1}, {"passthrough": True}, {"passthrough": False}, {"value": "a"}],
    "loader.env.B": [{"value": "a", "passthrough": True}, {"passthrough": 1}],
    "loader.argv": [[], [1], ["a", "b"]],
    "loader.argv_src_file": [*URIS[::2], "file:args", "file:empty"],
    "loader.env_src_file": ["file:absent", "file:notes", "file:args", "file:variables", "notes"],
    "loader.log_file": ["log", "absent/log", "assets", "file:log"],
    "loader.log_level": ["none", "warning", "info"],
    "loader.uid": [1000, 1 << 32, (1 << 32) - 1],
    "loader.gid": [1 << 32],
    "loader.entrypoint": ["file:{{ gramine.libos }}", {"uri": "file:{{ gramine.libos }}"}],
    "loader.entrypoint.uri": ["file:absent", "{{ gramine.libos }}", "file:notes"],
    "loader.entrypoint.sha256": ["00"],
    "fs.start_dir": ["/", "/assets", "assets", "/absent", "/notes", "/lib", "/tmp", "/proc", "/a"],
    "fs.root.uri": ["file:.", "file:", "file:absent", "file:notes", "file:assets", "."],
    "fs.root.type": TYPES,
    "fs.root.key_name": ["default"],
    "fs.insecure__keys.default": ["abcd", "0f" * 16, "0F" * 16, "zz" * 16, "0f" * 32],
    "sgx.enclave_size": SIZES,
    "sys.stack.size": SIZES,
    "sys.brk.max_size": SIZES,
    "sys.fds.limit": [3, 4, 1 << 20, 1 << 40],
    "sgx.max_threads": [4, 64, 1000, 5000],
    "sgx.insecure__rpc_thread_num": [2, 256, 257],
    "sgx.isvprodid": [65535, 65536],
    "sgx.isvsvn": [65536],
    "sgx.file_check_policy": ["strict", "allow_all_but_log"],
    "sgx.remote_attestation": ["none", "epid"],
    "sgx.cpu_features.avx": ["required", "disabled"],
    "sgx.cpu_features.mpx": ["unspecified"],
    "sgx.profile.enable": ["none", "main"],
    "sgx.seal_key.misc_mask": ["0xffffffff", "0xff"],
    "sys.allowed_ioctls": [[{"request_code": 1}], [{"struct": "a"}]],
    MOCKS: [[{"name": name}] for name in ("sched_yield", "utimensat", "yield", "fchmodat2")]
    + [[{"return": 0}], [{"name": "sync", "return": "0"}]],
    **{key: [True] for key in FLAGS.split()},
}


def mutants(seed: int, count: int) -> list[dict]:
    """Each has the name of its base, and the keys that change. None removes a key."""
    chance = random.Random(seed)
    pairs = [(key, value) for key, values in VALUES.items() for value in values]
    chance.shuffle(pairs)
    made = {}
    while len(made) < count:
        name, changes = chance.choice(list(BASES)), {}
        for _ in range(chance.choice([1, 1, 1, 2])):
            pairs.append(pairs.pop(0))
            changes |= _change(chance, BASES[name] | changes, pairs[-1])
        made[json.dumps([name, changes])] = {"base": name, "changes": changes}
    return list(made.values())


def _change(chance: random.Random, keys: dict, pair: tuple) -> dict:
    def one_of(values):
        return chance.choice(ANY if chance.random() < 0.1 else values)

    def with_item(key, item):
        items = list(keys[key]) if isinstance(keys.get(key), list) else []
        items.insert(chance.randint(0, len(items)), item)
        return {key: items}

    kind = chance.random()
    if kind < 0.5:
        return dict([pair])
    if kind < 0.58:
        return {chance.choice([*VALUES, MOUNTS, TRUSTED, ALLOWED]): chance.choice(ANY)}
    if kind < 0.78:
        mount = {"path": one_of(PATHS), "uri": one_of(URIS + ["file:assets"] * 10)}
        mount |= {"type": chance.choice(TYPES)} if chance.random() < 0.5 else {}
        mount |= chance.choice([{"key_name": "k"}, {"enable_recovery": True}, *[{}] * 10])
        mount.pop(chance.choice(["path", "uri", *[""] * 16]), None)
        return with_item(MOUNTS, mount)
    if kind < 0.88:
        uri = one_of([*URIS, "file:app", LIBC, f"{LIBC}/"])
        tables = [{"uri": uri}, {"uri": uri, "sha256": chance.choice([HASH, HASH, "00"])}]
        item = chance.choice([uri, uri, uri, *tables, {"uri": uri, "size": 1}, {"sha256": HASH}])
        return with_item(chance.choice([TRUSTED, TRUSTED, ALLOWED]), item)
    key = chance.choice([*keys, MOUNTS, TRUSTED])
    if not (isinstance(keys[key], list) and keys[key]) or chance.random() < 0.2:
        return {key: None}
    items = list(keys[key])
    items.pop(chance.randrange(len(items)))
    return {key: items}


def text(mutant: dict) -> str:
    def spelt(value) -> str:
        if isinstance(value, dict):
            return "{ " + ", ".join(f"{key} = {spelt(one)}" for key, one in value.items()) + " }"
        return f"[{', '.join(map(spelt, value))}]" if isinstance(value, list) else json.dumps(value)

    keys = BASES[mutant["base"]] | mutant["changes"]
    return "".join(f"{key} = {spelt(value)}\n" for key, value in keys.items() if value is not None)


def prepare(folder: Path) -> None:
    """The files that the mutants name."""
    for name in ("assets", "libs"):
        (folder / name).mkdir()
    files = {
        "assets/a": "a",
        "notes": "text\n",
        "args": "a\0b\0",
        "variables": "A=b\0",
        "empty": "",
    }
    files |= {"script": "#!/app\n", "orphan": "#!/absent\n"}
    files |= {"app.c": "int main(void) { return 0; }", "part.c": "int part;"}
    for name, content in files.items():
        (folder / name).write_text(content)
        (folder / name).chmod(0o755 if content.startswith("#!") else 0o644)
    (folder / "dangling").symlink_to("absent")
    for words in (
        "app.c -o app",
        "part.c -shared -o libs/libpart.so",
        "app.c -Wl,--no-as-needed -Llibs -lpart -o linked",
    ):
        subprocess.run(["gcc", *words.split()], cwd=folder, check=True)


def observe(mutant: dict, folder: Path) -> dict:
    """The step at which Gramine refuses it, or None, and Gramine's words."""

    def run(command: str) -> tuple[int, str]:
        done = subprocess.run(
            command.split(), cwd=folder, input="", capture_output=True, text=True, timeout=60
        )
        lines = (done.stderr + done.stdout).strip().splitlines() or [""]
        said = next((line for line in lines if re.search(r"error:", line)), lines[-1])
        return done.returncode, re.sub(r"\S*/gramine/", "", said.replace(f"{folder}/", ""))[-160:]

    if not (folder / "key").exists():
        run("gramine-sgx-gen-private-key key")
    (folder / "app.manifest.template").write_text(text(mutant))
    steps = {"render": "gramine-manifest app.manifest.template app.manifest"}
    steps["start"] = "gramine-direct app"
    if any(key.startswith("sgx.") and "_files" not in key for key in mutant["changes"]):
        steps["sign"] = "gramine-sgx-sign -q --key key -m app.manifest -o app.manifest.sgx"
        steps["load"] = "gramine-sgx app"  # It reads its keys before it looks for the hardware.
    for step, command in steps.items():
        status, said = run(command)
        if status and (step != "load" or said.startswith("error:")):
            return {"refused": step, "said": said}
    return {"refused": None, "said": ""}


if __name__ == "__main__":
    seed, count, path = sys.argv[1:] or ("1", "400", OBSERVED)
    assert shutil.which("gramine-direct"), "Gramine is not on PATH."
    with tempfile.TemporaryDirectory() as work, open(path, "w") as out:
        prepare(Path(work))
        for each in mutants(int(seed), int(count)):
            print(json.dumps(each | observe(each, Path(work))), file=out, flush=True)
