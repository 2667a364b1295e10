"""A prediction says who else uses the EPC, and refuses one that has no room."""

import pytest

from enclavelab.core.errors import BadInput
from enclavelab.platforms import resolve_settings
from enclavelab.predict import predict
from enclavelab.profiles import open_profile
from enclavelab.report.views import view_of
from enclavelab.report.views.prediction import subject
from support import ROOT


@pytest.mark.parametrize("other", ["92M", "1T"])
def test_other_enclaves_that_fill_the_epc_are_refused(other):
    with pytest.raises(BadInput, match="leave no room in an EPC of 92 MiB"):
        resolve_settings(platform="skylake", overrides=[f"other_epc_bytes={other}"])


def test_the_header_and_the_sizing_name_what_shares_it():
    profile = open_profile(ROOT / "tests/samples/scan-format-1.profile")
    alone, shared = (
        predict(profile, resolve_settings(platform="skylake", overrides=overrides))
        for overrides in ([], ["epc_replicas=2", "other_epc_bytes=10M"])
    )
    sharers = "shared with 1 more copy of the job and 10 MiB of other enclaves"
    assert sharers in subject(shared)
    assert f"(EPC) {sharers}, which leaves" in repr(view_of(shared))
    assert "shared" not in subject(alone)
    assert "other jobs on the machine" in set(alone.left_out) - set(shared.left_out)
