"""A spoilt file is read or refused. Any other exception fails the test, and a hang times out."""

import json
import tomllib
from contextlib import suppress

import pytest
import tomlkit

from enclavelab.core.errors import BadInput, JobFailed
from enclavelab.jobs import read_job
from enclavelab.jobs.loads.reader import LoadReader
from enclavelab.manifests import read_occlum
from enclavelab.platforms import resolve_settings
from enclavelab.research.chip.settings import CHIP, read_chip
from enclavelab.research.sgxtuner import import_sgxtuner
from enclavelab.results import read_result
from enclavelab.runtimes.gramine.manifest.reading import read_manifest
from enclavelab.tuning.job.plan import job_space, read_plan
from load_samples import COMMANDS, output
from mutations import VALUES, fuzzed, spoilt_data, spoilt_text
from support import CONFIGURATIONS, RELEASED, ROOT


def job(path):
    job = read_job(path)
    job.command(), job.variables()
    job_space(job, read_plan(job))


def manifest(path):
    manifest = read_manifest(path)
    values = manifest.enclave_bytes, manifest.max_threads, manifest.mocked_syscalls
    manifest.require_valid()
    return values


def occlum(path):
    file = read_occlum(path)
    file.size(file.user_space_key)
    file.require_valid()


READERS = {
    "job": (job, [RELEASED / "job.toml", *sorted(ROOT.glob("examples/tune/*.toml"))]),
    "platform": (
        lambda path: resolve_settings(platform=path).model(),
        [RELEASED / "platform.toml"],
    ),
    "chip": (read_chip, [CHIP]),
    "result": (read_result, sorted(RELEASED.glob("*.json"))),
    "manifest": (manifest, [CONFIGURATIONS / "app.manifest.template"]),
    "occlum": (occlum, [CONFIGURATIONS / "Occlum.json"]),
    "sgxtuner": (import_sgxtuner, [CONFIGURATIONS / "conf.xml"]),
}


def spoilt(sample, random):
    """Half the time the syntax stays right, so that what lies behind the parser is reached."""
    text = sample.read_bytes()
    if sample.suffix == ".xml" or random.random() < 0.5:
        return spoilt_text(text, random)
    if sample.suffix == ".json":
        return json.dumps(spoilt_data(json.loads(text), random)).encode()
    values = tuple(value for value in VALUES if value is not None)
    return tomlkit.dumps(spoilt_data(tomllib.loads(text.decode()), random, values)).encode()


@pytest.mark.parametrize("kind", READERS)
@fuzzed(40)
def test_a_spoilt_file_is_read_or_refused(kind, tmp_path, random):
    read, samples = READERS[kind]
    sample = random.choice(samples)
    (tmp_path / sample.name).write_bytes(spoilt(sample, random))
    with suppress(BadInput):
        read(tmp_path / sample.name)


@fuzzed(300)
def test_a_spoilt_report_gives_sound_figures_or_fails_the_job(random):
    sample = random.choice(sorted(COMMANDS))
    stdout, stderr = output(sample)
    stdout = spoilt_text(stdout.encode(), random).decode(errors="replace")
    with suppress(JobFailed):
        metrics = LoadReader(COMMANDS[sample]).read(stdout, stderr, 1)
        figures = [metrics.throughput, metrics.seconds, metrics.operations, metrics.latency.mean]
        figures += metrics.latency.percentiles.values()
        assert metrics.throughput or metrics.operations
        assert all(0 <= each < float("inf") for each in figures if each is not None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("cores = " + "9" * 5000, "more than 64 bits"),
        ("cores = 0x" + "f" * 5000, "more than 64 bits"),
        ("cores = " + "[" * 2000, "nested too deeply"),
        ("a." * 2000 + "a = 1", "nested too deeply"),
    ],
    ids=["digits", "hexadecimal", "lists", "tables"],
)
@pytest.mark.parametrize("kind", ["job", "platform", "chip"])
def test_toml_beyond_all_reason_is_refused(kind, text, cause, tmp_path):
    (tmp_path / "file.toml").write_text(text)
    with pytest.raises(BadInput, match=cause):
        READERS[kind][0](tmp_path / "file.toml")


@pytest.mark.parametrize("base", ["x" * 5000, "\0.toml"], ids=["long", "null"])
def test_a_base_that_cannot_name_a_file_is_refused(base, tmp_path):
    (tmp_path / "file.toml").write_text(f"format = 1\nbase = {json.dumps(base)}")
    with pytest.raises(BadInput, match="There is no platform"):
        resolve_settings(platform=tmp_path / "file.toml")


@pytest.mark.parametrize(("mean", "cause"), [("9" * 400, "unknown form"), ("-1", "negative time")])
def test_an_impossible_latency_fails_the_job(mean, cause):
    stdout, stderr = output("redis-benchmark-threads")
    with pytest.raises(JobFailed, match=cause):
        LoadReader(COMMANDS["redis-benchmark-threads"]).read(
            stdout.replace("1.884", mean), stderr, 1
        )


@pytest.mark.parametrize("expression", ["9 ** (9 ** 9)", "'x' * 10 ** 11", "10 ** 11 * [0]"])
def test_a_template_cannot_compute_without_end(expression, tmp_path):
    (tmp_path / "app.manifest.template").write_text(f"sgx.max_threads = {{{{ {expression} }}}}")
    with pytest.raises(BadInput, match="too large"):
        read_manifest(tmp_path / "app.manifest.template")
