"""Writing and reading result documents."""

import json

import pytest

from enclavelab.core.errors import BadInput
from enclavelab.predict import predict
from enclavelab.results import read_result, write_result

PROMISED = {
    "native": {"seconds", "cpu_seconds"},
    "enclave": {"seconds", "cpu_seconds", "startup_seconds"},
    "slowdown": {"estimate", "low", "high"},
    "counts": {"syscalls", "raw_syscalls", "clock_reads", "ocalls", "epc_faults"},
    "added_cpu_seconds": {"transitions", "copies", "file_crypto", "memory", "paging"},
    "sizing": {"peak_mapped_bytes", "working_set_bytes", "peak_threads", "peak_processes"},
    "settings": {"values", "mounts"},
    "machine": {"cpu_model", "cores"},
}


def test_a_prediction_has_its_keys_and_reads_back(batch, tmp_path):
    prediction, path = predict(batch), tmp_path / "result.json"
    write_result(prediction, path)
    data = json.loads(path.read_text())
    heading = [data[key] for key in ("format", "kind", "basis", "platform", "runtime", "calling")]
    assert heading == [1, "prediction", "predicted", "sapphire-rapids", "gramine", "exit"]
    assert data["operations"] is None
    assert "thread-slots" in [finding["id"] for finding in data["findings"]]
    for part, keys in PROMISED.items():
        assert keys <= data[part].keys()
    assert read_result(path) == prediction


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no such file"),
        (b'{"format": 1, "ki', "cut short"),
        (b"\xff\xfe\xfd", "not JSON"),
        (b"[1]", "not an enclavelab result"),
        (b'{"format": 2, "kind": "prediction"}', "newer enclavelab"),
        (b'{"format": 1, "kind": "prediction"}', "is missing"),
    ],
)
def test_an_unreadable_result_gets_its_cause(tmp_path, content, cause):
    path = tmp_path / "result.json"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(BadInput, match=cause):
        read_result(path)
