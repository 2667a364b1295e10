"""Choose and size."""

import re


def test_the_page(run_page, redis_job):
    """A longer p99 is one that even a recording on a very busy machine meets."""
    printed = run_page("choose", swaps={"--p99 20ms": "--p99 2s"})
    for row in ("SGX with Gramine", "SGX with Occlum", "SEV-SNP", "TDX"):
        assert len(re.findall(rf"^{row} +(runs|unsure) +[\d.]+x", printed, re.MULTILINE)) == 2
    assert re.search(r"^  Options --calling exit\b", printed, re.MULTILINE)
    assert len(re.findall(r"^  enclavelab configure gramine .*redis", printed, re.MULTILINE)) == 2
    assert re.search(r"native +enclave +high end", printed)
    _, estimate, high = re.search(r"Replicas +([\d,]+) +([\d,]+) +([\d,]+)", printed).groups()
    assert int(high.replace(",", "")) >= int(estimate.replace(",", ""))
    for label in ("  Machines", "  Memory to provide", "  EPC", "Shim ", "Port "):
        assert f"\n{label}" in printed
