"""Predict the cost."""

import re

from manual import DOCS, code_spans
from support import ROOT


def test_the_page(run_page, redis_job, tmp_path):
    printed = run_page("predict")
    first, described, at_rate, _, guest = re.split(r"^(?=Verdict)", printed, flags=re.MULTILINE)[1:]
    for label in ("Slowdown", "Peak", "Why", "Where", "Finding"):
        assert f"\n{label}" in first
    assert "not measured on SGX" in first
    assert "ice-lake (4 cores" in described
    assert "p99 at 2,000 a second" in at_rate
    assert "in a plain VM" in " ".join(guest.split())
    assert "Flame graph" in (tmp_path / "redis.html").read_text()
    folded = (tmp_path / "redis.folded").read_text()
    assert re.search(r";\[read\] \d+$", folded, re.MULTILINE)
    assert "redis-check-rdb" not in folded


def test_the_flags_for_java_and_node_are_those_that_a_prediction_asks_for():
    source = (ROOT / "crates/stacks/src/jit.rs").read_text()
    flags = re.findall(r'_FLAGS: &str = "([^"]+)"', re.sub(r"\\\n\s*", "", source))
    assert len(flags) == 2
    assert set(flags) <= set(code_spans(DOCS / "predict.md"))
