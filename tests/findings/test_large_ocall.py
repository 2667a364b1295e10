"""A buffer that the SDK would copy to the host's stack, and that does not fit there."""

import pytest

from enclavelab.core.units import MIB
from enclavelab.predict.reviewing import check


def copying(recorded, size, count):
    return recorded("dd", "if=/dev/zero", "of=/dev/null", f"bs={size}", f"count={count}")


def test_one_large_call_among_small_ones_breaks_only_a_port(recorded, found):
    profile = copying(recorded, 9 * MIB, 1)
    finding = found(profile, runtime="sdk-port")["large-ocall"]
    assert finding.breaks
    assert {each.name for each in finding.evidence} == {"read", "write"}
    assert "9 MiB" in finding.message
    assert "large-ocall" not in found(profile)


def test_a_review_has_the_same_verdict(recorded, tmp_path):
    (path := tmp_path / "Enclave.config.xml").write_text("<EnclaveConfiguration/>")
    review = check(path, [copying(recorded, 9 * MIB, 1)])
    assert review.verdict == "needs-changes"
    assert [each.id for each in review.findings if each.breaks] == ["large-ocall"]


@pytest.mark.parametrize("size", [MIB, 7 * MIB])
def test_the_same_data_in_pieces_is_fine(recorded, found, size):
    assert "large-ocall" not in found(copying(recorded, size, 9), runtime="sdk-port")


def test_a_profile_without_the_largest_call_is_judged_by_the_mean(recorded, found):
    profile = copying(recorded, 40 * MIB, 2)
    uses = [use.model_copy(update={"most_bytes": 0}) for use in profile.whole.by_syscall]
    whole = profile.whole.model_copy(update={"by_syscall": uses})
    assert "large-ocall" in found(profile.model_copy(update={"whole": whole}), runtime="sdk-port")
