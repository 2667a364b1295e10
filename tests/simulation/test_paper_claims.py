"""The claims of `simulate --paper`, and files from before syscalls had their work."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from enclavelab.core.errors import BadInput
from enclavelab.report.views import view_of
from enclavelab.research.chip import simulate, simulate_paper
from enclavelab.research.chip.conclusions import CONCLUSIONS
from enclavelab.research.claims import curve_of, score
from enclavelab.results.simulation import Simulation

FEW = {"server.requests": 8, "database.requests": 16}


def test_a_claim_that_needs_thin_syscalls_is_fitted_and_gives_both_figures():
    simulation = simulate_paper(cores=8, overrides=FEW | {"engine.offcpu_clock_hz": "400MHz"})
    claims = {each.id: each for each in simulation.claims}
    assert list(claims) == [each.id for each in CONCLUSIONS]
    ranking = claims["ranking"]
    assert (ranking.verdict, ranking.basis) == ("fitted", "simulated")
    full, thin = (
        dict(curve_of(simulation.paper.plots, "slowdowns-a", name).points)
        for name in ("full syscalls", "thin syscalls, fitted")
    )
    assert full["sse-offcpu"] > full["ex-l"]
    assert thin["sse-offcpu"] < thin["ex-l"]
    assert ranking.note.startswith("It fails with the default settings: ")
    assert f"Server SGX {full['ex-l'] / full['sse-offcpu']:.3g}" in ranking.note
    assert ranking.ours < 1
    parts = {curve.name for curve in simulation.paper.plots[-1].curves}
    assert {"syscall", "communication"} < parts
    assert claims["software-7-1"].verdict == "holds"
    assert claims["smaller-l2"].verdict == "fails"
    assert claims["area"].verdict == "needs-hardware"


def test_a_failing_claim_gives_the_workload_that_decides_it():
    ours = {"Server SGX": 1.63, "Server SEV": 1.1}
    study = SimpleNamespace(ratio=lambda over, under, name: ours[name])
    wanted = [each for each in CONCLUSIONS if each.id == "free-switches"]
    [claim] = score(wanted, study).claims
    assert (claim.verdict, claim.case, claim.paper, claim.ours) == ("fails", "Server SEV", 1.4, 1.1)
    ours["Server SEV"] = 1.4
    [claim] = score(wanted, study).claims
    assert (claim.verdict, claim.case, claim.paper) == ("holds", "Server SGX", 1.7)


@pytest.mark.parametrize(("l1i", "leads"), [("32K", True), ("128K", False)])
def test_an_enclave_leads_only_by_a_second_instruction_cache_and_says_so(l1i, leads):
    overrides = FEW | {"core.l1i_bytes": l1i}
    simulation = simulate(boundary="sev", designs=["bl", "ex-l"], workers=[2], overrides=overrides)
    plain, exitless = simulation.results
    assert (exitless.throughput > plain.throughput) == leads
    assert any("faster than no enclave" in note for note in simulation.notes) == leads


def test_a_chip_too_small_for_a_claim_leaves_it_untested():
    simulation = simulate_paper(cores=2, overrides={"server.requests": 2, "database.requests": 2})
    assert not {"software-7-1", "engines-scale"} & {each.id for each in simulation.claims}
    assert any("too few cores for sse-software-3-1" in each for each in simulation.paper.untested)


def test_the_server_runs_the_same_instructions_behind_either_boundary():
    sgx, sev = (
        simulate(boundary=each, designs=["bl"], workers=[2], cores=2, overrides=FEW).results[0]
        for each in ("sgx", "sev")
    )
    assert (sgx.instructions, sgx.throughput) == (sev.instructions, sev.throughput)


def test_an_older_chip_file_opens_and_says_what_has_no_effect(tmp_path):
    chip = tmp_path / "chip.toml"
    chip.write_text(
        "cores = 2\n[server]\nrequests = 2\nsgx_instructions = 5\nsyscall_share = 0.3\n"
    )
    simulation = simulate(designs=["bl"], chip=chip)
    assert simulation.changed == {"cores": 2, "server.requests": 2}
    assert [note.split()[0] for note in simulation.notes] == [
        "server.sgx_instructions",
        "server.syscall_share",
    ]
    with pytest.raises(BadInput) as refusal:
        simulate(overrides=["server.syscall_share=0.3"])
    assert "server.syscall_scale" in refusal.value.fix


def test_a_stored_result_that_changed_a_retired_setting_is_shown():
    stored = json.loads(
        (Path(__file__).parents[1] / "released/format-1/simulation.json").read_text()
    )
    stored["changed"] |= {"server.syscall_share": 0.3, "server.syscall_code_bytes": 2048}
    shown = repr(view_of(Simulation.model_validate(stored)))
    assert "server.syscall_share = 0.3" in shown
    assert "server.syscall_code_bytes = 2 KiB" in shown
