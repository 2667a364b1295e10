"""wrk2, which sends at the rate that `-R` sets, and counts latency from when each request was due.
It fails as wrk does. The reader follows wrk2's source, and has not been tried on a real run.

Its report is wrk's, and its program is often named wrk.
"""

from dataclasses import replace

from enclavelab.jobs.loads import wrk

GENERATOR = replace(wrk.GENERATOR, name="wrk2", programs=("wrk2",))
