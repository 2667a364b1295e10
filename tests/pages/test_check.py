import re

from manual import DOCS, blocks
from support import need
from under_gramine import HAS_GRAMINE


def test_the_page(run_page, redis_job):
    python = need("/usr/bin/python3", "python3")  # and not a version manager's script
    printed = run_page("check", swaps={"-- python3": f"-- {python}"}, statuses={"Pool(1)": 3})

    redis, pool = (" ".join(each.split()) for each in re.split(r"(?m)^Verdict", printed)[1:])
    shown = blocks(DOCS / "check.md", "text")[0].removeprefix("Verdict").strip()
    assert redis.startswith(shown if HAS_GRAMINE else shown.partition(" Confirmed")[0])
    assert "Breaks" not in redis
    assert pool.startswith("cannot run")
    assert re.search("Breaks .*semaphores.* ThreadPoolExecutor", pool.replace("futures.", " "))
