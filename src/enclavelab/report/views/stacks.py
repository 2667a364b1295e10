"""Where in a program's code the added time is: its costliest functions, and a flame graph."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from enclavelab.core.units import format_seconds
from enclavelab.report.charts import Box, FlameGraph
from enclavelab.report.tables import Cell, Column, Table, Worded, worded
from enclavelab.report.text import sentences
from enclavelab.results import Prediction
from enclavelab.results.stacks import Frame, Stacks

_MOST_BOXES = 2000


def paths(stacks: Stacks) -> Iterator[tuple[list[Frame], Mapping[str, float]]]:
    """Each stack from the outside in, with its seconds by cause. Its event ends it, in brackets."""

    def event(name: str) -> Frame:
        return Frame(name=f"[{name}]", module="", own=False)

    for stack in stacks.stacks:
        frames = [stacks.frames[n] for n in stack.frames]
        yield [*frames, event(stack.event)], stack.added_cpu_seconds
    yield [event("no stack")], stacks.without_stack


def functions_table(prediction: Prediction) -> Table:
    """The program's own come first."""
    functions = sorted(prediction.functions, key=lambda function: not function.own)
    labels = prediction.settings.technology.cause_labels
    rows: list[list[Cell | Worded]] = [
        [
            Worded(each.name, each.where),
            each.file or each.module,
            str(each.line or ""),
            "yes" if each.own else "no",
            each.event,
            labels.get(each.cause, each.cause),
            worded(each.share, "{:.0%}".format, 100),
            worded(each.added_cpu_seconds, format_seconds, 1e3),
            worded(each.error_seconds, format_seconds, 1e3),
        ]
        for each in functions
    ]
    columns = [
        Column("Function", "Costliest functions", "path"),
        *(Column(name, role="page") for name in ("File", "Line", "Your code")),
        Column("Main event", "mostly"),
        Column("Main cause", role="page"),
        Column("Share (%)", "share"),
        Column("Added CPU time (ms)", "added"),
        Column("Standard error (ms)", "±", "detail"),
    ]
    caption = (
        "Estimated from sampled stacks, and the error is that of sampling alone. A function of "
        "your own code is charged for the libraries that it calls, and the line is its costliest. "
        "Other functions follow yours, for the stacks that have none of your code."
    )
    if any(each.own and not each.file for each in functions):
        caption += " Compiled code has lines only if it is built with -g and not stripped."
    title = "Costliest functions"
    return Table("functions", title, columns, rows, caption, joined=True)


@dataclass(eq=False)
class _Node:
    """A function as reached by one path. Its time includes that of what it calls."""

    callees: dict[tuple[str, str, str | None], "_Node"] = field(default_factory=dict)
    lines: Counter[int] = field(default_factory=Counter)
    frame: Frame | None = None
    nanoseconds: Counter[str] = field(default_factory=Counter)
    """Whole, so that sums are exact. By cause, and under '' for all together."""


def flame_graph(prediction: Prediction) -> FlameGraph:
    root, *nodes = _tree(prediction.stacks)
    totals = root.nanoseconds
    causes = [cause for cause, _ in totals.most_common() if cause]
    # A box that is small among all causes may be the largest for one. A caller ranks no lower
    # than what it calls, and comes before it, so it is kept too.
    nodes.sort(key=lambda node: -max(ns / totals[cause] for cause, ns in node.nanoseconds.items()))
    kept = set(nodes[:_MOST_BOXES])
    boxes: list[Box] = []
    has_code = any(node.callees and node.nanoseconds[""] for node in root.callees.values())
    waiting: list[tuple[_Node, int | None]] = [(root, None)] if has_code else []
    while waiting:
        node, parent = waiting.pop()
        callees = sorted(filter(kept.__contains__, node.callees.values()), key=_all_causes)
        waiting += [(callee, len(boxes)) for callee in callees]
        itself, *by_cause = (
            (node.nanoseconds[cause] - sum(each.nanoseconds[cause] for each in callees)) / 1e9
            for cause in ("", *causes)
        )
        boxes.append(Box(*_named(node), parent, itself, by_cause))
    labels = prediction.settings.technology.cause_labels
    caption = sentences(
        "A box is as wide as the CPU time that is predicted to be added in a function and in all "
        "that it calls, which is below it. Your own code is blue and bold. Brackets mark a "
        "syscall or another event. Stacks are sampled, and those that save time are left out.",
        "The smallest boxes are counted in their callers." if len(kept) < len(nodes) else "",
    )
    title = "Flame graph of added time"
    return FlameGraph("flame-graph", title, boxes, [labels.get(c, c) for c in causes], caption)


def _all_causes(node: _Node) -> int:
    return node.nanoseconds[""]


def _tree(stacks: Stacks | None) -> list[_Node]:
    """Every node, each after its caller."""
    nodes = [_Node()]
    for frames, by_cause in paths(stacks) if stacks else ():
        seconds = {"": sum(by_cause.values()), **by_cause}
        if not (added := +Counter({cause: round(s * 1e9) for cause, s in seconds.items()})):
            continue
        node = nodes[0]
        node.nanoseconds.update(added)
        for frame in frames:
            key = frame.name, frame.module, frame.file
            if key not in node.callees:
                node.callees[key] = _Node(frame=frame)
                nodes.append(node.callees[key])
            node = node.callees[key]
            node.nanoseconds.update(added)
            node.lines[frame.line or 0] += added[""]
    return nodes


def _named(node: _Node) -> tuple[str, str, bool]:
    if node.frame is None:
        return "all", "", False
    ((line, _),) = node.lines.most_common(1)
    source = node.frame.file or node.frame.module
    return node.frame.name, f"{source}:{line}" if line else source, node.frame.own
