"""The claims of `simulate --paper`, and files from before syscalls had their work."""

import json
from pathlib import Path

import pytest

from enclavelab.core.errors import BadInput
from enclavelab.report.views import view_of
from enclavelab.research.chip import simulate, simulate_paper
from enclavelab.research.chip.conclusions import CONCLUSIONS
from enclavelab.research.claims import curve_of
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
    assert f"fails: Server SGX {full['ex-l'] / full['sse-offcpu']:.3g}," in ranking.note
    assert claims["software-7-1"].verdict == "holds"
    assert claims["smaller-l2"].verdict == "fails"
    assert claims["area"].verdict == "needs-hardware"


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
