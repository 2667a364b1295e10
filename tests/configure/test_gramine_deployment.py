"""The files that deploy an image. samples/deployment has what other tools made of them."""

import ast
import hashlib
import os
import random
import socket
import subprocess
import sys
import time
import tomllib
from dataclasses import replace
from pathlib import Path

import jinja2
import pytest
import yaml

from enclavelab.core.errors import BadInput
from enclavelab.jobs import Job
from enclavelab.jobs.root import ImageRoot, ImageUse, Volume
from enclavelab.profiles.recording import record
from enclavelab.runtimes.configuring.configuring import configure
from enclavelab.runtimes.gramine.data.packing import pack
from enclavelab.runtimes.gramine.deploying import builder, containerfile, orchestration
from enclavelab.runtimes.gramine.deploying.service import Mount, Service
from enclavelab.runtimes.gramine.deploying.tunnel import Tunnel
from enclavelab.runtimes.gramine.keys import size_bytes
from enclavelab.runtimes.gramine.writing.provisioning import KeyServer
from images import PATH, busybox, glibc, layer, write_layout
from screens import short_screen_of
from support import ROOT, find_free_port

SAMPLES = ROOT / "tests/samples/deployment"
DIGEST, PIN = "sha256:" + "a" * 64, "sha256:" + "b" * 64
PASSWORD = "correct-horse-battery"
AWKWARD = Service(
    "My_App.v2",
    ImageUse(reference="oci:/images/${app}:v1", digest=DIGEST),
    256 << 20,
    ports=[80, 8443],
    mounts=[
        Mount(Volume(source="/srv/a $b", target="/da${ta}", read_only=True), is_hashed=True),
        Mount(Volume(source="/srv/one.txt", target="/one"), is_file=True, is_hashed=True),
        Mount(Volume(source="/srv/it's, #2", target="/two"), is_file=True, is_hashed=True),
    ],
    store="/out/My_App.v2.encrypted",
    passed=["y", "ON", "A$B"],
    attests=True,
)


def test_awkward_text_gives_the_files_that_were_validated():
    assert orchestration.compose(AWKWARD) == (SAMPLES / "compose.yaml").read_text()
    assert orchestration.kubernetes(AWKWARD) == (SAMPLES / "kubernetes.yaml").read_text()


def test_compose_read_the_users_text_as_text():
    """Its output spells a plain $ as $$ again."""
    read = yaml.safe_load((SAMPLES / "compose.read.yaml").read_text().replace("$$", "$"))
    service = read["services"]["my-app-v2"]
    assert [(each["source"], each["target"]) for each in service["volumes"]] == [
        (mount.volume.source, mount.volume.target) for mount in AWKWARD.all_mounts()
    ]
    assert set(service["environment"]) == set(AWKWARD.passed)


def test_no_path_of_the_users_is_where_a_containerfile_would_expand_it():
    text = containerfile.containerfile(AWKWARD, [], [], has_direct=True)
    assert text == (SAMPLES / "Containerfile").read_text()
    call = ast.parse(containerfile.build_script(AWKWARD, ["musl"], {})).body[-1].value
    volumes = {"/da${ta}": "/volume1", "/one": "/volume2", "/two": "/volume3/it's, #2"}
    assert ast.literal_eval(call.args[2]) == volumes
    build = containerfile.build_commands(AWKWARD)[-1]
    assert {"volume1=/srv/a $b", "volume2=/srv", "volume3=/srv", "--no-cache"} <= set(build)


@pytest.mark.parametrize("name", ["example.org:5000/a/b:v1", f"example.org:5000/a/b:v1@{PIN}"])
def test_an_image_in_a_registry_is_pinned(name):
    service = Service("app", ImageUse(reference=f"docker://{name}", digest=DIGEST), 1, PIN)
    assert containerfile.base_name(service) == (f"example.org:5000/a/b:v1@{PIN}", [])


@pytest.mark.parametrize(("name", "label"), [("app", "app"), ("7z", "app-7z"), ("é", "app")])
def test_any_name_gives_a_label(name, label):
    assert replace(AWKWARD, name=name).label == label


def test_the_signing_key_is_private_and_never_replaced(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "a $b"))
    step, key = containerfile.build_commands(AWKWARD)[-2], tmp_path / "a $b/gramine/enclave-key.pem"
    subprocess.run(step, check=True)
    first = key.read_bytes()
    subprocess.run(step, check=True)
    assert key.read_bytes() == first
    assert key.stat().st_mode & 0o777 == 0o600


def test_the_builder_hashes_links_under_their_own_names_and_inside_the_image(tmp_path):
    folder = tmp_path / "usr/lib"
    folder.mkdir(parents=True)
    (folder / "a").write_text("a")
    links = {"absolute": "/usr/lib/a", "out": "/etc/passwd", "loop": "loop", "up": ".."}
    for name, target in links.items():
        (folder / name).symlink_to(target)
    (tmp_path / "lib").symlink_to("usr/lib")
    tree = builder.Tree({"": str(tmp_path)})
    assert list(tree.files("/lib/")) == ["/lib/a", "/lib/absolute"]
    assert tree.digest("/lib/absolute") == hashlib.sha256(b"a").hexdigest()
    with pytest.raises(SystemExit, match="not in the image"):
        tree.digest("/lib/out")


def test_the_builder_finds_the_files_that_the_recording_did(tmp_path):
    chance, names = random.Random(20), ["a", "b", "c", "v", ".."]

    def some_path():
        return chance.choice(["", "/"]) + "/".join(chance.choices(names, k=chance.randint(1, 4)))

    for folder in ("image", "image/a", "image/a/a", "volume"):
        (tmp_path / folder).mkdir()
        for name in "bc":
            (tmp_path / folder / name).symlink_to(some_path())
    root = ImageRoot(tmp_path / "image", [Volume(source=str(tmp_path / "volume"), target="/v")])
    tree = builder.Tree({"": root.tree, "/v": root.host("/v")})
    for path in ("/" + some_path() for _ in range(300)):
        assert tree.find(path) == root.host(path) or not (tree.find(path) or root.exists(path))


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    home = tmp_path_factory.mktemp("deployed")
    for name in ("read", "unused"):
        (home / name).mkdir()
        (home / name / "file").write_text(name)
    reference = write_layout(
        home / "image",
        [layer(busybox() | {"var/www/page": b"page"})],
        Cmd=["cat", "/var/www/page", "/read/file"],
        Env=[PATH, f"DB_PASSWORD={PASSWORD}"],
        ExposedPorts={"8080/tcp": {}},
    )
    volumes = [f"{home}/{name}:/{name}" for name in ("read", "unused")]
    return record(Job(target={"image": reference, "volumes": volumes}), home / "app.profile")


def written(profile, folder, **options):
    configuration = configure("gramine", profile, directory=folder, **options)
    names = (file.name for file in configuration.files)
    return {name.removeprefix("app."): (folder / name).read_text() for name in names}


def test_a_service_gets_its_device_epc_port_and_the_volumes_that_it_reads(profile, tmp_path):
    files = written(profile, tmp_path, pass_env=["REGION"])
    service = yaml.safe_load(files["compose.yaml"])["services"]["app"]
    assert service["devices"] == ["/dev/sgx_enclave:/dev/sgx_enclave"]
    assert service["ports"] == ["127.0.0.1:8080:8080"]
    assert "REGION" in service["environment"]
    assert [(each["target"], each["read_only"]) for each in service["volumes"]] == [("/read", True)]
    deployment, _ = yaml.safe_load_all(files["kubernetes.yaml"])
    resources = deployment["spec"]["template"]["spec"]["containers"][0]["resources"]
    size = size_bytes(tomllib.loads(files["gsc.manifest"])["sgx"]["enclave_size"])
    wanted = {"sgx.intel.com/epc": f"{size >> 20}Mi", "sgx.intel.com/enclave": "1"}
    assert resources == {"requests": wanted, "limits": wanted}


def test_no_file_holds_the_images_secret(profile, tmp_path):
    files = written(profile, tmp_path)
    assert [name for name, text in files.items() if PASSWORD in text] == []
    variables = tomllib.loads(files["gsc.manifest"])["loader"]["env"]
    assert variables["DB_PASSWORD"] == {"passthrough": True}
    sent = [line for line in files["Containerfile.dockerignore"].splitlines() if line[0] != "#"]
    assert sent == ["*", "!app.build.py", "!app.manifest.template"]


def test_gsc_gets_what_it_leaves_out_and_nothing_that_it_sets(profile, tmp_path):
    text = "{{ 7 * 7 }} {% x {# $HOME"
    files = written(profile, tmp_path, env={"GREETING": text})
    ours = tomllib.loads(files["gsc.manifest"])
    rendered = jinja2.Template(ours["loader"]["env"]["GREETING"]).render()
    assert rendered == text
    assert ours["sgx"]["trusted_files"] == ["file:/var/www/page"]
    assert not {"argv", "entrypoint"} & {*ours["loader"], *ours.get("libos", ())}
    assert "/read/file" in files["gsc.manifest"].partition("\n\n")[0]


def test_the_printed_build_names_the_key_and_every_file_that_it_needs(profile, tmp_path):
    configuration = configure("gramine", profile, directory=tmp_path)
    *_, make_key, build, packing = configuration.container_steps[0].commands
    installing, _, start = configuration.container_steps[1].commands
    assert (packing[1], installing[1]) == ("pack", "app.host/install.py")
    pack(tmp_path / "app")
    sent = {"app.compose.yaml", "app.kubernetes.yaml", "contents.json", "install.py"}
    assert set(os.listdir(tmp_path / "app.host")) == sent
    assert build[build.index("--secret") + 1] == f"id=signing-key,src={make_key[-1]}"
    assert build[build.index("--build-context") + 1] == f"volume1={profile.root.host('/read')}"
    assert all((tmp_path / each[each.index("-f") + 1]).is_file() for each in (build, start))


def test_an_existing_containerfile_is_kept(profile, tmp_path):
    (tmp_path / "app.Containerfile").write_text("mine")
    with pytest.raises(BadInput, match=r"app\.Containerfile exists"):
        written(profile, tmp_path)
    assert os.listdir(tmp_path) == ["app.Containerfile"]
    assert (tmp_path / "app.Containerfile").read_text() == "mine"


def test_a_manifest_for_gramine_direct_alone_is_not_deployed(profile, tmp_path):
    assert "Containerfile" not in written(profile, tmp_path, on="gramine-direct")


def reading_a_token(home, path):
    """A service with glibc, which reads a token from a volume."""
    shell = Path("/bin/bash")
    (home / "token").write_text("token\n")
    reference = write_layout(
        home / "image",
        [layer(glibc(shell) | {"bin/bash": shell})],
        Cmd=["/bin/bash", "-c", f"read t < {path}"],
        ExposedPorts={"8080/tcp": {}},
    )
    target = {"image": reference, "volumes": [f"{home}/token:{path}"]}
    return record(Job(target=target), home / "app.profile")


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    return reading_a_token(tmp_path_factory.mktemp("keyed"), "/keys/token")


TOKEN = {"secrets": ["/keys/token"]}


def test_a_containers_secret_is_encrypted_unasked(tmp_path):
    profile = reading_a_token(tmp_path, "/run/secrets/token")
    result = configure("gramine", profile, directory=tmp_path / "out")
    assert (result.encrypted, result.host_readable) == (["/run/secrets/token"], [])


def test_a_key_server_opens_no_port_of_the_hosts(keyed, tmp_path):
    files = written(keyed, tmp_path, **TOKEN)
    app, relay = yaml.safe_load(files["compose.yaml"])["services"].values()
    assert (app["network_mode"], "ports" in app) == ("service:app-key-relay", False)
    assert (relay["ports"], "network_mode" in relay) == (["127.0.0.1:8080:8080"], False)
    assert app["depends_on"] == {"app-key-relay": {"condition": "service_healthy"}}
    pod = next(yaml.safe_load_all(files["kubernetes.yaml"]))["spec"]["template"]["spec"]
    assert "hostNetwork" not in pod
    assert pod["initContainers"][0]["command"] == relay["command"]
    assert f'SERVERS = "{":".join(relay["command"][3:5])}"' in files["manifest.template"]
    tunnel = configure("gramine", keyed, directory=tmp_path, force=True, **TOKEN).container_steps[2]
    assert f"{relay['volumes'][0]['source']}/socket:127.0.0.1:4433" in tunnel.commands[-1]


def test_a_key_server_elsewhere_needs_no_relay_or_tunnel(keyed, tmp_path):
    env = {"SECRET_PROVISION_SERVERS": "keys.example.org:5000"}
    result = configure("gramine", keyed, directory=tmp_path, env=env, on="gramine-sgx", **TOKEN)
    [app] = yaml.safe_load((tmp_path / "app.compose.yaml").read_text())["services"].values()
    assert (app["ports"], "network_mode" in app) == (["127.0.0.1:8080:8080"], False)
    [serve] = result.key_steps
    assert serve.commands == [["sh", "app.key-server.sh", "5000"]]
    assert result.container_steps[1:-1] == [serve]
    with pytest.raises(BadInput, match="SECRET_PROVISION_SERVERS cannot be"):
        written(keyed, tmp_path / "b", env={"SECRET_PROVISION_SERVERS": "keys"}, **TOKEN)


def test_the_relay_joins_loopback_to_the_tunnel(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server = KeyServer("127.0.0.1", find_free_port())
    command = [sys.executable, *Tunnel(server, "app").relay_command()[1:-2], "socket", "ready"]
    with socket.socket(socket.AF_UNIX) as tunnel, subprocess.Popen(command) as relay:
        try:
            tunnel.bind("socket")
            tunnel.listen()
            tunnel.settimeout(30)
            while not os.path.exists("ready") and relay.poll() is None:
                time.sleep(0.01)
            with socket.create_connection(server, 30) as enclave:
                enclave.sendall(b"quote")
                with tunnel.accept()[0] as far:
                    assert far.recv(9) == b"quote"
                    far.sendall(b"key")
                assert (enclave.recv(9), enclave.recv(9)) == (b"key", b"")
        finally:
            relay.terminate()
    assert relay.returncode == 0


def test_the_screen_gives_the_size_and_each_route_in_order(keyed, tmp_path):
    result = configure("gramine", keyed, directory=tmp_path, on="gramine-sgx", **TOKEN)
    text = " ".join(" ".join(line.plain for line in short_screen_of(result)).split())
    size = size_bytes(next(v.value for v in result.values if v.key == "sgx.enclave_size"))
    assert f"Size {size >> 20} MiB of enclave memory, all added at the start (no EDMM)" in text
    _, plain, contained = text.replace("B. Or", "A. Either").split("A. Either")
    for route, start in ((plain, "gramine-sgx app"), (contained, "compose -f")):
        marks = ["pack app", "sh app.key-server.sh", "ssh -N", "install.py", start]
        assert sorted(marks, key=route.index) == marks
    trial = configure("gramine", keyed, directory=tmp_path / "b", on="gramine-direct", **TOKEN)
    assert not any("{{" in line.plain for line in short_screen_of(trial))


def test_a_secret_is_named_as_the_image_or_as_this_machine_has_it(keyed, tmp_path):
    source = keyed.root.volumes[0].source
    (tmp_path / "link").symlink_to(source)
    for number, path in enumerate(["/keys/token", source, tmp_path / "link"]):
        result = configure("gramine", keyed, directory=tmp_path / str(number), secrets=[path])
        assert result.encrypted == ["/keys/token"]
    (tmp_path / "outside").touch()
    with pytest.raises(BadInput, match="on this machine, but not in the image"):
        written(keyed, tmp_path, secrets=[tmp_path / "outside"])
    with pytest.raises(BadInput, match="of data in the image"):
        written(keyed, tmp_path, secrets=["/keys/other"])


def test_the_key_server_names_each_thing_that_it_lacks(keyed, tmp_path):
    written(keyed, tmp_path, **TOKEN)
    (tools := tmp_path / "tools").mkdir()
    (tools / "dirname").symlink_to("/usr/bin/dirname")

    def complaint(**statuses):
        for name, status in statuses.items():
            (tool := tools / name.replace("_", "-")).write_text(f"#!/bin/sh\nexit {status}\n")
            tool.chmod(0o755)
        script = ["/bin/sh", tmp_path / "app.key-server.sh"]
        done = subprocess.run(script, env={"PATH": str(tools)}, capture_output=True, text=True)
        assert (done.returncode, done.stderr.count("\n")) == (2, 2)
        return done.stderr

    assert "no app.data-key" in complaint()
    for ending in ("data-key", "key-server.crt", "key-server.key", "sig"):
        (tmp_path / f"app.{ending}").write_text("x")
    assert "install gcc" in complaint()
    assert "install pkg-config" in complaint(cc=1)
    assert "secret_prov" in complaint(pkg_config=1, gramine_sgx_sigstruct_view=0)
    assert "gramine-ratls-dcap" in complaint(pkg_config=0)
