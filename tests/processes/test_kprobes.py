"""Against a stand-in tracefs, whose kprobe_events keeps every command. No event is opened."""

import errno
import itertools
import os
from unittest.mock import Mock

import pytest

from enclavelab.processes import kprobes
from enclavelab.processes.call_timer import Probe
from machines import put

GROUP = f"enclavelab_{os.getpid()}_0"
EVENTS = "sys/kernel/tracing/kprobe_events"
NAMES = [name + end for name in kprobes.FUNCTIONS for end in ("", "_end")]
THEIRS = "p:kprobes/theirs do_sys_open\n"


@pytest.fixture
def timer(monkeypatch):
    monkeypatch.setattr(kprobes, "CallTimer", timer := Mock())
    return timer


@pytest.fixture
def root(tmp_path, monkeypatch, timer):
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    monkeypatch.setattr(kprobes, "_groups", itertools.count())
    put(tmp_path, "proc/mounts", "tracefs /sys/kernel/tracing tracefs rw 0 0\n")
    symbols = ("__pfx_sgx_vma_fault", "sgx_vma_fault", "sgx_vma_fault.cold")
    symbols += ("sgx_encl_ewb.isra.0", "sgx_encl_eldu")
    put(tmp_path, "proc/kallsyms", "".join(f"ffffffff81000000 t {name}\n" for name in symbols))
    put(tmp_path, "sys/devices/system/cpu/online", "0-2,5\n")
    put(tmp_path, EVENTS, THEIRS)
    for number, name in enumerate(NAMES):
        put(tmp_path, f"sys/kernel/tracing/events/{GROUP}/{name}/id", f"{number}\n")
    return tmp_path


def defined(root):
    """The probes that the commands so far leave in place, with their kinds and symbols."""
    probes = {}
    for line in (root / EVENTS).read_text().splitlines():
        kind, name, *symbol = line.replace(":", " ").split()
        if kind == "-":
            probes.pop(name, None)
        else:
            probes[name] = (kind[0], *symbol)
    return probes


def test_probes_are_defined_then_removed(root, timer):
    before = defined(root)
    with kprobes.epc_probes(root) as probes:
        assert probes.reason is None
        assert len(defined(root)) == 7
        assert defined(root)[f"{GROUP}/epc_faults"] == ("p", "sgx_vma_fault")
        assert defined(root)[f"{GROUP}/epc_evictions_end"] == ("r", "sgx_encl_ewb.isra.0")
        pairs, cpus = timer.call_args.args
        assert (pairs["epc_load_backs"], cpus) == ((Probe(2, 4), Probe(2, 5)), [0, 1, 2, 5])
    assert defined(root) == before == {"kprobes/theirs": ("p", "do_sys_open")}


def test_an_interrupt_closes_the_events_and_then_removes_the_probes(root, timer):
    at_close = []
    timer.return_value.close = lambda: at_close.append(len(defined(root)))
    with pytest.raises(KeyboardInterrupt), kprobes.epc_probes(root):
        raise KeyboardInterrupt
    assert (at_close, list(defined(root))) == ([7], ["kprobes/theirs"])


def test_a_refusal_is_a_reason_and_leaves_nothing(root, timer):
    timer.side_effect = OSError(errno.EMFILE, "Too many open files")
    with kprobes.epc_probes(root) as probes:
        assert "ulimit -n" in probes.reason
        assert (probes.totals(), list(defined(root))) == ({}, ["kprobes/theirs"])


def test_only_the_probes_of_dead_runs_are_swept(root):
    put(root, EVENTS, "p:enclavelab_11_0/epc_faults f\nr1024:enclavelab_12_0/epc_faults_end f\n")
    put(root, "proc/11/status")
    with kprobes.epc_probes(root):
        pass
    assert list(defined(root)) == ["enclavelab_11_0/epc_faults"]


def test_the_out_of_tree_driver_with_a_function_inlined(root):
    put(root, "proc/kallsyms", "0 t sgx_vma_fault\t[isgx]\n0 T sgx_eldu\t[isgx]\n")
    with kprobes.epc_probes(root) as probes:
        assert probes.reason == "This driver has no function to probe for epc_evictions."
        assert defined(root)[f"{GROUP}/epc_load_backs"] == ("p", "sgx_eldu")


@pytest.mark.parametrize(
    ("emptied", "user", "reason"),
    [("proc/mounts", 0, "tracefs"), ("proc/kallsyms", 0, "no SGX driver"), ("other", 1000, "root")],
)
def test_nothing_is_written_where_probing_cannot_work(root, monkeypatch, emptied, user, reason):
    put(root, emptied)
    monkeypatch.setattr(os, "geteuid", lambda: user)
    with kprobes.epc_probes(root) as probes:
        assert probes.reason == kprobes.why_no_probes(root)
        assert reason in probes.reason
    assert (root / EVENTS).read_text() == THEIRS
