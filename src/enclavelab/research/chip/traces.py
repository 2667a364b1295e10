"""Writing the timelines of several cases as one file in the trace-event format."""

import json
from collections.abc import Sequence
from pathlib import Path

from enclavelab.core.files import write_text

MOST_TRACED = 10


def write_trace(path: Path | str, timelines: Sequence[tuple[str, str]]) -> None:
    """Each timeline becomes a process, named by its label. They all start at time zero."""
    events, truncated = [], []
    for process, (label, text) in enumerate(timelines, 1):
        timeline = json.loads(text)
        for event in timeline["traceEvents"]:
            event["pid"] = process
            if event["name"] == "process_name":
                event["args"]["name"] = f"{label} (simulated)"
            events.append(event)
        if timeline["otherData"]["truncated"]:
            truncated.append(label)
    trace = {
        "displayTimeUnit": "ns",
        "otherData": {"basis": "simulated", "truncated": truncated},
        "traceEvents": events,
    }
    write_text(path, json.dumps(trace, separators=(",", ":")) + "\n")
