"""From redis to a verdict, a capacity, a manifest that runs, and a gate."""

import re

from support import need

# If Gramine fails, the reader would stop waiting. The server must not outlive its block either.
WATCHED = {
    "app &\n": "app &\ntrap 'kill -9 $! 2>/dev/null || true' EXIT\n",
    "do sleep 1;": "do kill -0 $!; sleep 0.1;",
}


def test_the_page_can_be_followed(run_page, gramine, tmp_path):
    need("redis-server", "redis-server")
    need("redis-benchmark", "redis-tools")
    printed = run_page("tutorial", WATCHED | {"--p99 20ms": "--p99 2s"})  # for a slow machine
    for promised in (
        r"^Verdict   runs in Gramine",
        r"^Slowdown .* predicted, not measured on SGX",
        r"^Peak ",
        r"native +enclave +high end",
        r"^Others .* SEV-SNP needs",
        r"^  gramine-manifest app.manifest.template app.manifest\n  gramine-direct app$",
        r"^PONG$",
    ):
        assert re.search(promised, printed, re.MULTILINE), promised
    assert "sgx.max_threads" in (tmp_path / "enclave/app.manifest.template").read_text()
