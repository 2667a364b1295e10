"""Reviewing an Enclave.config.xml, an Occlum.json and an Occlum.yaml."""

import json
import random
from contextlib import suppress

import pytest
import yaml

from enclavelab.configure import configure
from enclavelab.core.errors import BadInput
from enclavelab.core.nesting import leaves
from enclavelab.jobs import Job, Launch, Target
from enclavelab.platforms import resolve_settings
from enclavelab.predict.reviewing import check
from enclavelab.profiles.recording import record
from mutations import spoilt_text
from support import CONFIGURATIONS, enclavelab

OCCLUM = (CONFIGURATIONS / "Occlum.json").read_text()
PREVIEW = """\
resource_limits:
  num_of_cpus: 8
  kernel_space_stack_size: 2MB
  kernel_space_heap_size: &sizes {init: 400MB, max: 400MB}
  user_space_size: {<<: *sizes, max: 2GB}
process: {default_stack_size: 4MB, default_heap_size: 32MB}
entry_points: [/app]
env: {default: [A=1], untrusted: [on]}
metadata:
  product_id: 1
  version_number: 1
  debuggable: false
  enable_kss: true
  ext_prod_id: {high: '0x1', low: '0x2'}
  pkru: 0
mount:
  - target: /
    type: unionfs
    options:
      layers:
        - {target: /, type: sefs, source: ./image, options: {MAC: ''}}
        - target: /
          type: async_sfs
          source: ./written
          options: {async_sfs_total_size: 8GB, page_cache_size: 64MB}
"""


@pytest.fixture
def review(tmp_path):
    def of(name, text, profiles=(), **options):
        (tmp_path / name).write_text(text)
        return check(tmp_path / name, profiles, resolve_settings(**options))

    return of


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    """It fills 24 MiB."""
    folder = tmp_path_factory.mktemp("recorded")
    command = ["sh", "-c", "v=$(head -c 25000000 /dev/zero | tr '\\0' x)"]
    job = Job(target=Target(command=command, cwd=str(folder)))
    return record(job, folder / "job.profile", launch=Launch(output="capture"))


def errors(review):
    return [finding.key for finding in review.findings if finding.breaks]


def xml(**keys):
    lines = "".join(f"<{key}>{value}</{key}>\n" for key, value in keys.items())
    return f"<EnclaveConfiguration>\n{lines}</EnclaveConfiguration>\n"


def occlum(*mounts, **changes):
    document = json.loads(OCCLUM)
    document["mount"] += mounts
    for table, keys in changes.items():
        merged = document.pop(table)
        document |= {table: merged | keys if isinstance(keys, dict) else keys} if keys else {}
    return json.dumps(document, indent=1)


@pytest.mark.parametrize(
    ("text", "refused"),
    [
        (xml(), []),
        (xml(TCSNum=" +010", TCSMaxNum="8<!-- a -- b -->"), []),
        ('\n<?xml version="1.0"?>' + xml(HeapMaxSize="0X2000"), []),
        (xml(TCSNum="8 "), ["TCSNum"]),
        (xml(TCSNum="08"), ["TCSNum"]),
        (xml(TCSNum="<!-- eight -->8"), ["TCSNum"]),
        (xml(TCSNum=0, ProdID=65536, HeapMaxSize="1M"), ["TCSNum", "ProdID", "HeapMaxSize"]),
        (xml(HeapMaxsize="0x1000"), ["HeapMaxsize"]),
        (xml(AMX="1</AMX><AMX>1"), ["AMX"]),
        (xml(AMX=1).replace("<AMX", "<AMX on='1'"), ["AMX"]),
        (xml(HeapMaxSize=1000000), ["HeapMaxSize"]),
        (xml(HeapMaxSize=0), ["HeapMaxSize"]),
        (xml(HeapInitSize="0x2000000"), ["HeapInitSize"]),
        (xml(StackMinSize="0x80000"), ["StackMinSize"]),
        (xml(TCSNum=4, TCSMaxNum=2), ["TCSNum"]),
        (xml(TCSNum=4, TCSMinPool=5), ["TCSMinPool"]),
        (xml(ISVFAMILYID_H=1), ["ISVFAMILYID_H"]),
        (xml(LaunchKey=1), ["LaunchKey"]),
        (xml(UserRegionSize="0x1000"), ["UserRegionSize"]),
        (xml(EnclaveImageAddress="0x1000"), ["EnclaveImageAddress"]),
        (xml(ELRangeSize="0x30000000"), ["ELRangeSize"]),
    ],
)
def test_the_signers_rules(review, text, refused):
    assert errors(review("Enclave.config.xml", text)) == refused


def test_no_entity_is_expanded_or_fetched(review, tmp_path):
    (tmp_path / "number").write_text("8")
    for entity in ('"8"', f'SYSTEM "{tmp_path}/number"'):
        with pytest.raises(BadInput, match="line 3: not valid XML: undefined entity"):
            review("a.xml", f"<!DOCTYPE a [<!ENTITY n {entity}>]>\n" + xml(TCSNum="&n;"))


def test_a_heap_grows_only_with_edmm(review, profile):
    def short(select):
        text = xml(HeapInitSize="0x100000", HeapMaxSize="0x40000000", MiscSelect=select)
        found = review("a.xml", text, [profile]).findings
        return [each.key for each in found if each.id == "enclave-size"]

    assert (short(0), short(1)) == (["HeapInitSize"], [])


def test_a_file_that_demands_sgx2_needs_it(review):
    for name, text, key in (
        ("a.xml", xml(MiscSelect=1), "MiscSelect"),
        ("a.json", occlum(feature={"enable_edmm": True}), "feature.enable_edmm"),
    ):
        assert errors(review(name, text)) == []
        assert errors(review(name, text, overrides=["sgx2=0"])) == [key]


def mount(type, source="./d", **options):
    return {"target": "/d", "type": type, "source": source, "options": options}


@pytest.mark.parametrize(
    ("text", "refused"),
    [
        (occlum(mount("ramfs", None), mount("ext2", disk_size="5GB", cache_size="192KB")), None),
        (occlum(resource_limits={"user_space_max_size": None}), None),
        (occlum(feature=None), "feature"),
        (occlum(feature={"io_uring": 17}), "feature.io_uring"),
        (occlum(feature={"pkru": 3}), "feature.pkru"),
        (occlum(feature={"amx": True}), "feature.amx"),
        (occlum(metadata={"product_id": 65536}), "metadata.product_id"),
        (occlum(metadata={"family_id": {"high": "0"}}), "metadata.family_id.low"),
        (occlum(env={"_note": "x"}), "env._note"),
        (occlum(entry_points=["bin"]), "entry_points[0]"),
        (occlum(resource_limits={"user_space_max_size": "64MB"}), "user_space_max_size"),
        (occlum(resource_limits={"kernel_space_stack_size": "1001KB"}), "stack_size"),
        (occlum(mount("tmpfs")), "mount[1].type"),
        (occlum(mount("async_sfs")), "mount[1].type"),
        (occlum(mount("hostfs", None)), "mount[1].source"),
        (occlum(mount("ext2")), "mount[1].options.disk_size"),
        (occlum(mount("ext2", disk_size="4GB")), "mount[1].options.disk_size"),
        (occlum(mount("sefs", cache_size="1GB")), "mount[1].options.cache_size"),
        (occlum(mount("sefs", MAC="")), "mount[1].options.MAC"),
        (occlum(mount("sefs", MAC="0-" * 15 + "0", temporary=True)), "options.temporary"),
        (occlum(mount("unionfs", layers=[mount("sefs"), mount("ramfs")])), "mount[1]"),
        (occlum(mount=[mount("hostfs")]), "mount"),
        (occlum().replace('"MAC": ""', ""), "mount[0]"),
        (occlum().replace('"amx": 0', '"amx": 0, "amx": 0'), "feature.amx"),
        ("\ufeff" + occlum(), ""),
    ],
    ids=lambda value: str(value)[:32].strip("{\n\ufeff"),
)
def test_occlums_rules(review, text, refused):
    found = errors(review("Occlum.json", text))
    assert [key.endswith(refused) for key in found] == [True] * (refused is not None), found


def test_with_edmm_occlum_raises_its_ceilings(review, profile):
    limits = {"user_space_size": "40MB", "max_num_of_threads": 1}
    for edmm in (False, True):
        text = occlum(resource_limits=limits, feature={"enable_edmm": edmm})
        ids = {each.id for each in review("Occlum.json", text, [profile]).findings}
        assert ids & {"enclave-size", "thread-slots"} == (
            set() if edmm else {"enclave-size", "thread-slots"}
        )


@pytest.mark.parametrize(
    ("old", "new", "refused"),
    [
        ("", "", []),
        ("'0x1'", "0x1", [("metadata.ext_prod_id.high", 14)]),
        ("'0x1'", "xyz", [("metadata.ext_prod_id.high", 14)]),
        ("false", "no", [("metadata.debuggable", 12)]),
        ("max: 400MB", "max: 4MB", [("resource_limits.kernel_space_heap_size.max", 4)]),
        ("num_of_cpus", "max_num_of_threads", [("resource_limits.num_of_cpus", 1)]),
        ("page_cache", "cache", [("mount[0].options.layers[1].options.page_cache_size", 25)]),
    ],
)
def test_the_previews_rules(review, old, new, refused):
    found = review("Occlum.yaml", PREVIEW.replace(old, new)).findings
    assert [(each.key, each.line) for each in found if each.breaks] == refused


def test_aliases_expand_only_so_far(review):
    doubling = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
    for text in (f"a0: &a0 [1]\n{doubling}", "a: &a [*a]"):
        with pytest.raises(BadInput, match="cannot be read as YAML"):
            review("Occlum.yaml", text)


@pytest.mark.parametrize(
    ("name", "text", "release"),
    [
        ("Enclave.config.xml", xml(), "SGX SDK 2.26"),
        ("Occlum.json", OCCLUM, "Occlum 0.31"),
        ("Occlum.yaml", PREVIEW, "Occlum 1.0.0-preview"),
    ],
    ids=["xml", "json", "yaml"],
)
class TestEachFormat:
    def test_the_screen_names_the_release(self, name, text, release, tmp_path):
        (tmp_path / name).write_text(text)
        done = enclavelab("configure", "--check", tmp_path / name)
        assert done.returncode == 0, done.stderr
        screen = " ".join(done.stdout.split())
        assert release in screen
        assert "not tried" in screen
        assert check(tmp_path / name).verdict_for.endswith(release)

    def test_damage_raises_nothing_but_bad_input(self, name, text, release, review):
        chance, reviewed = random.Random(0), 0
        text = xml(TCSNum=2, HeapMaxSize="0x2000", ELRangeSize=4096) if "xml" in name else text
        for turn in range(150):
            damaged = spoilt_text(text.encode(), chance).decode(errors="replace")
            if turn % 2 and "xml" not in name:
                table = document = yaml.safe_load(text)
                key = chance.choice([key for key, _ in leaves(document)])
                *outer, last = key[: chance.randint(1, len(key))]
                for part in outer:
                    table = table[part]
                table[last] = chance.choice([None, 0, -1, "", "/", True, [], [None], {}, {"a": 1}])
                damaged = json.dumps(document)
            with suppress(BadInput):
                reviewed += bool(review(name, damaged))
        assert reviewed > 5


@pytest.mark.parametrize("insecure", [[], ["debug"]])
@pytest.mark.parametrize("overrides", [[], ["edmm=1"]])
@pytest.mark.parametrize(
    ("runtime", "name"), [("sgx-sdk", "Enclave.config.xml"), ("occlum", "Occlum.json")]
)
def test_what_configure_writes_passes(runtime, name, overrides, insecure, tmp_path):
    job = Job(target=Target(command=["true"], cwd=str(tmp_path)))
    profile = record(job, tmp_path / "job.profile", launch=Launch(output="capture"))
    settings = resolve_settings(overrides=overrides)
    configure(runtime, profile, settings, tmp_path / "out", insecure=insecure)
    found = check(tmp_path / "out" / name, [profile], settings).findings
    assert [each.id for each in found] == ["insecure"] * len(insecure)
