"""wrk2, which sends at a fixed rate. Its report is wrk's, and its program is often named wrk."""

from dataclasses import replace

from enclavelab.jobs.loads import wrk

GENERATOR = replace(wrk.GENERATOR, name="wrk2", programs=("wrk2",))
