"""Without a manifest, each file is priced as the manifest from `configure` would protect it."""

from pathlib import Path

import pytest

from enclavelab.platforms import resolve_settings
from enclavelab.predict import predict
from enclavelab.predict.advice.advising import advise
from enclavelab.runtimes.configuring.configuring import configure
from under_gramine import shell

KINDS = {
    "db/segment": "encrypted",
    "db/old/segment": "encrypted",
    "db/db.conf": "trusted",
    "db/hook.lua": "trusted",
    "db/node_modules/a/package.json": "trusted",
    "assets/page": "trusted",
}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    work = tmp_path_factory.mktemp("store") / "work"
    for name in KINDS:
        (work / name).parent.mkdir(parents=True, exist_ok=True)
        (work / name).write_bytes(bytes(4_000_000))
    return shell(work, f"echo > db/LOCK; cat {' '.join(KINDS)} > /dev/null")


def kinds(prediction, profile):
    priced = {file.name: file.protection for file in prediction.files}
    return {name: priced[f"{profile.run.cwd}/{name}"] for name in KINDS}


def test_a_data_folders_other_files_are_priced_as_encrypted(store, tmp_path):
    configure("gramine", store, None, tmp_path, on="gramine-direct")
    (manifest,) = tmp_path.glob("*.manifest.template")
    alone, told = predict(store), predict(store, manifest=manifest)
    assert kinds(alone, store) == kinds(told, store) == KINDS
    crypto = [each.added_cpu_seconds["file_crypto"] for each in (alone, told)]
    assert crypto[0] == pytest.approx(crypto[1], rel=0.01)
    assert advise(store).prediction.slowdown == alone.slowdown


@pytest.mark.parametrize("mount", [("db/segment", "trusted"), ("db/LOCK", "allowed")])
def test_a_mount_of_the_users_comes_first(store, mount):
    settings = resolve_settings(mounts={f"{store.run.cwd}/{mount[0]}": mount[1]})
    assert kinds(predict(store, settings), store)["db/segment"] == "trusted"


def test_a_profile_is_priced_the_same_where_its_files_are_absent(store):
    here, work = predict(store), Path(store.run.cwd)
    moved = work.rename(work.with_name("moved"))
    try:
        assert predict(store).files == here.files
    finally:
        moved.rename(work)


def logging_beside_a_model(tmp_path, model_bytes):
    (work := tmp_path / "work").mkdir()
    (work / "app.sh").write_text("head -c 1 model; dd if=/dev/zero of=log bs=64k count=600")
    with open(work / "model", "wb") as model:
        model.truncate(model_bytes)
    profile = shell(work, ". ./app.sh")
    (finding,) = (each for each in predict(profile).findings if each.id == "encrypted-file-io")
    return profile, finding


def test_a_mount_that_changes_the_other_files_gives_the_promised_gain(tmp_path):
    profile, finding = logging_beside_a_model(tmp_path, 4_000_000)
    log = f"{profile.run.cwd}/log"
    assert finding.options == ["--mount", f"{log}=allowed"]
    after = predict(profile, resolve_settings(mounts={log: "allowed"}))
    assert finding.gain.slowdown == pytest.approx(after.slowdown.estimate, rel=1e-3)


def test_a_mount_that_would_cost_more_is_not_suggested(tmp_path):
    _, finding = logging_beside_a_model(tmp_path, 4_000_000_000)
    assert finding.options == []


def test_a_shared_folder_is_nobodys_data(tmp_path):
    (work := tmp_path / "work").mkdir(mode=0o1777)
    (work / "input").write_bytes(bytes(4_000_000))
    files = predict(shell(work, "cat input > output")).files
    priced = {Path(file.name).name: file.protection for file in files}
    assert (priced["input"], priced["output"]) == ("trusted", "encrypted")
