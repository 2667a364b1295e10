"""What the suite holds, and what a command would run."""

from collections.abc import Sequence

from rich.text import Text

from enclavelab.core.text import printable
from enclavelab.core.units import counted, format_seconds, format_size
from enclavelab.report.terminal.bench import headline, skipped_lines
from enclavelab.report.terminal.text import labelled
from enclavelab.research.suite.planning import BenchPlan
from enclavelab.research.suite.workload import Workload


def list_screen(workloads: Sequence[Workload]) -> list[Text]:
    indent = min(max(len(each.name) for each in workloads) + 2, 30)
    lines = []
    for each in workloads:
        facts = [f"forms: {', '.join(each.forms)}"]
        if each.sizes:
            own = [size for size in each.sizes if not size.startswith("paper-")]
            papers = ["paper-*"] if len(own) < len(each.sizes) else []
            facts.append(f"sizes: {', '.join([*own, *papers])}")
        if each.programs:
            facts.append(f"needs {', '.join(each.programs)}")
        lines += labelled(f"{each.name} ", each.stresses, indent=indent)
        lines += [Text(line.plain, "dim") for line in labelled("", "; ".join(facts), "", indent)]
    return lines


def plan_screen(plan: BenchPlan) -> list[Text]:
    runs = counted(plan.runs, "run") + (f" after {plan.warmup} to warm up" if plan.warmup else "")
    lines = [*headline(plan.settings, len(plan.stages), runs, plan.quick)]
    for stage in plan.stages:
        time = (
            "unknown" if stage.workload.own else format_seconds(plan.rounds * stage.native_seconds)
        )
        lines += [Text(), Text(f"{printable(stage.workload.name)} (expected: {time})", "bold")]
        for step in stage.steps:
            name = step.variant.name.removeprefix(stage.workload.name)
            needs = {"memory": step.case.footprint_bytes, "disk": step.case.disk_bytes}
            sizes = "".join(f", {format_size(size)} of {of}" for of, size in needs.items() if size)
            lines.append(Text(f" {printable(name)}{sizes}"))
    total = counted(plan.rounds * sum(len(stage.steps) for stage in plan.stages), "run")
    text = (
        f"{total}, about {format_seconds(plan.native_seconds)} at native speed (an estimate). "
        "Runs in an enclave take longer, and many times longer above the EPC."
    )
    if any(stage.workload.own for stage in plan.stages):
        text += " Your own jobs' time is not included."
    return [*lines, Text(), *labelled("Expected", text), *skipped_lines(plan.skipped)]
