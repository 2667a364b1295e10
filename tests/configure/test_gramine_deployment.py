"""The files that deploy an image. samples/deployment has what other tools made of them."""

import ast
import hashlib
import os
import random
import subprocess
import tomllib
from dataclasses import replace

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
from enclavelab.runtimes.gramine.keys import size_bytes
from images import PATH, busybox, layer, write_layout
from support import ROOT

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
    *_, make_key, build, packing = configuration.other_steps[0].commands
    installing, _, start = configuration.other_steps[1].commands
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
