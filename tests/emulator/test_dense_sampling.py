"""With a tiny EPC nearly every page is sampled, and the program must still not notice."""

from emulation import emulate, quick


def test_read_only_pages_stay_read_only(program):
    done = emulate(quick("paging", epc_bytes="2MiB"), program("memory"), "mprotect_of_heap")
    assert (done.status, done.output) == (0, "done")
