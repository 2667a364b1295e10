"""The screen names a line of the bundled example, and changing it saves what it was charged."""

import re
import sys

import pytest

from emulation import emulate, quick
from enclavelab.jobs import Job, Target
from enclavelab.predict.stacks import priced_stacks
from enclavelab.profiles.recording import record
from support import ROOT, enclavelab

EXAMPLE = ROOT / "examples/orders.py"
# Enough that the database outgrows SQLite's cache.
ORDERS = "40000"
ONE_SCAN = """
def totals(database, found={}):
    if not found:
        for customer, cents in database.execute("SELECT customer, cents FROM orders"):
            found[customer] = found.get(customer, 0) + cents
    return found
"""


def test_changing_the_line_on_the_screen_gives_its_gain_on_the_emulator(tmp_path):
    job = Job(target=Target(command=[sys.executable, "-S", str(EXAMPLE), ORDERS], timeout=60))
    profile = record(job, tmp_path / "orders.profile")
    screen = enclavelab("predict", "--profile", profile.path).stdout
    number = int(re.search(r"Where .* is in .*spent \(orders\.py:(\d+)\)", screen)[1])
    lines = EXAMPLE.read_text().splitlines()
    assert "database.execute(query, (customer,))" in lines[number - 1]

    lines[number - 1] = "        return totals(database).get(customer, 0) / 100"
    changed = tmp_path / "changed.py"
    changed.write_text(ONE_SCAN + "\n".join(lines))
    settings = quick("exit", gcm_byte_ns=0.1)
    before = emulate(settings, sys.executable, "-S", EXAMPLE, ORDERS)
    after = emulate(settings, sys.executable, "-S", changed, ORDERS)
    assert (after.status, after.output) == (0, before.output)

    stacks = priced_stacks(profile, settings)
    (calls,) = stacks.places(by="ocalls", most=1)
    (crypto,) = stacks.places(cause="file_crypto", most=1)
    assert calls.line == crypto.line == number
    old, new = before.totals, after.totals
    saved = old.added_cpu_seconds["file_crypto"] - new.added_cpu_seconds["file_crypto"]
    # The one scan that remains costs a few percent of the look-ups.
    assert saved == pytest.approx(crypto.added_cpu_seconds, rel=0.1)
    assert old.counts["ocalls"] - new.counts["ocalls"] == pytest.approx(calls.ocalls, rel=0.1)
