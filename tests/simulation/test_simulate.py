"""`simulate` and `simulate_paper`, on small chips with few requests."""

import json
import sys

import pytest

import servers
from enclavelab.jobs import Job, Target
from enclavelab.platforms import resolve_settings
from enclavelab.profiles.recording import record
from enclavelab.research.chip import DESIGNS, simulate, simulate_paper


def small(workload="database", *, overrides=None, **options):
    settings = {f"{workload}.requests": 32} | (overrides or {})
    return simulate(workload, overrides=settings, **{"cores": 8} | options)


def one(design, workload="database", **options):
    [result] = small(workload, designs=[design], workers=[4], **options).results
    return result


@pytest.mark.parametrize("workload", ["server", "database"])
def test_every_design_serves_every_request_and_its_parts_add_up(workload):
    results = small(workload).results
    assert [(each.design, each.workers_asked) for each in results] == [
        (design, workers) for design in DESIGNS for workers in (4, 8)
    ]
    for each in results:
        assert each.requests == 32
        assert each.throughput == pytest.approx(32 / each.worker_seconds)
        assert sum(each.breakdown.values()) == pytest.approx(each.worker_seconds)
        assert each.lock_wait_seconds <= each.breakdown["work"]
        misses = each.misses
        kinds = misses.cold + misses.capacity + misses.sharing + misses.upgrade + misses.inclusion
        assert 0 < kinds == misses.l1i + misses.l1d <= each.accesses
        assert 0 < each.mesh.mean_link_load <= each.mesh.busiest_link_load <= 1
        assert 0 <= each.dram.load <= 1
        assert (each.breakdown["transitions"] > 0) == (each.design == "ex-b")
        shares_a_core = (each.design, each.workers) == ("ex-l", 8)
        assert (each.breakdown["context_switch"] > 0) == shares_a_core


def test_workers_that_got_no_request_are_not_averaged():
    for each in small(workers=[8], overrides={"database.requests": 3}).results:
        assert each.throughput == pytest.approx(3 / each.worker_seconds), each.design
        assert sum(each.breakdown.values()) == pytest.approx(each.worker_seconds)


def test_a_bandwidth_may_be_written_as_a_rate():
    ran = small(designs=["bl"], workers=[1], overrides={"dram.bytes_per_second": "10GB/s"})
    assert ran.changed["dram.bytes_per_second"] == 10 * 2**30


def test_software_responders_take_cores_from_the_workers():
    results = small(workers=[8]).results
    assert [(each.cluster, each.workers) for each in results if each.cluster] == [
        (1, 4),
        (3, 6),
        (7, 7),
    ]


def test_by_default_clusters_that_the_chip_cannot_hold_are_left_out():
    assert [each.cluster for each in small(cores=4).results if each.cluster] == [1, 3]


def test_fewer_calls_cross_the_sev_boundary():
    sgx, sev = (one("ex-b", "server", boundary=boundary) for boundary in ("sgx", "sev"))
    assert 0 < sev.crossings < sgx.crossings


def test_a_transition_takes_the_chips_cycles_or_the_platforms_time():
    def exit_ns(**options):
        result = one("ex-b", **options)
        return result.breakdown["transitions"] * result.workers / result.crossings * 1e9

    cycles = {"enclave.transition_cycles": 5000, "core.clock_hz": "2GHz"}
    assert exit_ns(overrides=cycles) == pytest.approx(2 * 2500)
    assert exit_ns(overrides=cycles | {"enclave.transitions_per_call": 1}) == pytest.approx(2500)
    for platform, name in [("skylake", "ocall_ns"), ("sev-snp", "vm_exit_ns")]:
        costs = resolve_settings(platform=platform).values
        # The cost model adds the refill of the TLB, which grows with the work between exits.
        most = costs[name] + costs["refill_ns"]
        assert 0.999 * costs[name] <= exit_ns(platform=platform) <= 1.001 * most


def test_area_follows_the_engines_and_names_what_it_cannot_price():
    assert one("ex-l").area is None
    assert one("sse-offcpu").area.logic_elements == 4 * (15_000 + 2 * 6_000)
    changes = {"engine.cores_per_engine": 2, "engine.l1d_bytes": "4K"}
    area = one("sse-oncpu", overrides=changes).area
    assert (area.engines, area.left_out) == (2, ["engine.l1d_bytes"])


def test_a_sweep_comes_over_set_which_comes_over_the_chip_file(tmp_path):
    chip = tmp_path / "chip.toml"
    chip.write_bytes(b"\xef\xbb\xbf[l2]\r\nways = 4\r\ncycles = 9\r\n[mesh]\r\nhop_cycles = 3\r\n")
    simulation = small(
        designs=["bl"],
        workers=[4],
        chip=chip,
        overrides={"l2.cycles": 6},
        sweep={"mesh.hop_cycles": [1, 20]},
    )
    assert (simulation.chip["l2"]["ways"], simulation.chip["l2"]["cycles"]) == (4, 6)
    near, far = simulation.results
    assert (near.point, far.point) == ({"mesh.hop_cycles": 1}, {"mesh.hop_cycles": 20})
    alone = one("bl", overrides={"l2.ways": 4, "l2.cycles": 6, "mesh.hop_cycles": 20})
    assert near.throughput > far.throughput == alone.throughput


def test_a_setting_of_another_workload_is_noted():
    notes = small(designs=["bl"], overrides={"server.pages": 2}).notes
    assert notes == ["server.pages has no effect, since the workload is database."]


def test_a_trace_holds_each_case_and_changes_no_result(tmp_path):
    options = {"designs": ["ex-b", "sse-oncpu"], "workers": [2]}
    traced = small(trace=tmp_path / "trace.json", **options)
    assert traced.results == small(**options).results
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [each["args"]["name"] for each in events if each["name"] == "process_name"] == [
        "ex-b, 2 workers (simulated)",
        "sse-oncpu, 2 workers (simulated)",
    ]
    for process, result in enumerate(traced.results, 1):
        slices = [each for each in events if (each["ph"], each["pid"]) == ("X", process)]
        end = max(each["ts"] + each["dur"] for each in slices)
        start = min(each["ts"] for each in slices)
        assert (end - start) / 1e6 == pytest.approx(result.seconds, rel=0.02)


def test_an_error_in_progress_stops_a_run_that_would_take_days():
    def interrupt(what, share):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        simulate(overrides={"server.requests": 10**9}, progress=interrupt)


def test_a_chip_may_have_1024_cores():
    [result] = small(cores=1024, designs=["sse-oncpu"], workers=[1024]).results
    assert (result.requests, result.area.engines) == (32, 1024)


def recorded(profile):
    return simulate(
        profile=profile.path,
        designs=["bl", "ex-b"],
        workers=[2],
        overrides={"profile.sample_ns": "1ms", "profile.stretches": 32},
    ).results


def test_a_recorded_server_is_counted_in_its_loads_operations(public_path, free_port):
    profile = record(servers.nginx(public_path, free_port), public_path / "nginx.profile")
    plain, exiting = recorded(profile)
    assert plain.unit == "operations"
    assert plain.throughput > exiting.throughput
    calls_each = exiting.crossings / (exiting.throughput * exiting.worker_seconds)
    assert calls_each == pytest.approx(profile.totals.syscalls / profile.run.load.operations, 0.5)


def test_a_recorded_batch_job_is_counted_in_runs(tmp_path):
    job = Job(target=Target(command=[sys.executable, "-S", "-c", "pass"]))
    plain, exiting = recorded(record(job, tmp_path / "python.profile"))
    assert (plain.workload, plain.unit) == ("profile", "runs")
    assert plain.throughput > exiting.throughput


def test_the_papers_figures_come_from_the_results_beside_them():
    simulation = simulate_paper(cores=8, overrides=["server.requests=8", "database.requests=16"])
    paper = simulation.paper
    ours = {figure.id: figure.ours for figure in paper.figures}
    rates = {
        each.design: each.throughput
        for each in simulation.results
        if (each.workload, each.boundary, each.workers) == ("server", "sev", 8)
    }
    assert ours["ex-l.Server SEV"] == rates["bl"] / rates["ex-l"]
    assert ours["offcpu-gain.Server SEV"] == rates["sse-offcpu"] / rates["ex-l"]
    sizes = [each.throughput for each in simulation.sweeps[0].results]
    assert ours["l1"] == pytest.approx(100 * (max(sizes) / min(sizes) - 1))
    assert paper.errors["ex-l.Server SEV"] == pytest.approx(ours["ex-l.Server SEV"] / 1.5 - 1)
    assert (len(paper.judged), len(paper.fitted)) == (12, 0)
    assert "not the paper's experiment" in paper.notes[0]
    assert "Ours are at 8 workers" in paper.notes[0]
    assert "no independent check" in paper.notes[1]
    assert set(ours) - set(paper.errors) == {"l1", "reorder-buffer", "store-queue"}
