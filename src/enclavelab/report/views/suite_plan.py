"""What the suite holds, and what a command would run."""

from collections.abc import Sequence

from enclavelab.core.units import counted, format_seconds, format_size
from enclavelab.report.notes import Note, Notes, noted
from enclavelab.report.view import Shown
from enclavelab.report.views.measurement import QUICK, machine_text, skipped_notes
from enclavelab.research.suite.originals import installed_original, only_original, original_of
from enclavelab.research.suite.planning import BenchPlan
from enclavelab.research.suite.workload import Workload


def listing(workloads: Sequence[Workload]) -> list[Shown]:
    notes = []
    for each in workloads:
        facts = [f"forms: {', '.join(each.forms)}"]
        if each.sizes:
            own = [size for size in each.sizes if not size.startswith("paper-")]
            papers = ["paper-*"] if len(own) < len(each.sizes) else []
            facts.append(f"sizes: {', '.join([*own, *papers])}")
        if each.programs:
            facts.append(f"needs {', '.join(each.programs)}")
        if not each.own:
            facts.append(f"program: {_programs(each)}")
        notes.append(Note(each.name, each.stresses, more=[Note("", "; ".join(facts), "faint")]))
    return [Notes("", notes, indent=min(max(len(each.name) for each in workloads) + 2, 30))]


def _programs(workload: Workload) -> str:
    if name := installed_original(workload):
        return f"the original, {name}, or our rewrite"
    if original := original_of(workload):
        return f"our rewrite, as {original.name} is not installed"
    only = only_original(workload)
    return f"the original, {only}" if only else "our rewrite"


def plan_blocks(plan: BenchPlan) -> list[Shown]:
    runs = counted(plan.runs, "run") + (f" after {plan.warmup} to warm up" if plan.warmup else "")
    title = f"{counted(len(plan.stages), 'workload')}, {machine_text(plan.settings)}, {runs}"
    stages = [Note(title, more=noted("", [QUICK] * plan.quick, "warning"))]
    for stage in plan.stages:
        time = format_seconds(plan.rounds * stage.native_seconds)
        steps = []
        for step in stage.steps:
            needs = {"memory": step.case.footprint_bytes, "disk": step.case.disk_bytes}
            sizes = "".join(f", {format_size(size)} of {of}" for of, size in needs.items() if size)
            steps.append(f" {step.variant.name.removeprefix(stage.workload.name)}{sizes}")
        title = f"{stage.workload.name} (expected: {'unknown' if stage.workload.own else time})"
        if not stage.workload.own:
            originals = dict.fromkeys(step.case.original for step in stage.steps)
            title += ": " + " and ".join(
                f"the original, {name}" if name else "our rewrite" for name in originals
            )
        stages.append(Note(title, more=[Note("", code=steps)]))
    total = counted(plan.rounds * sum(len(stage.steps) for stage in plan.stages), "run")
    text = (
        f"{total}, about {format_seconds(plan.native_seconds)} at native speed (an estimate). "
        "Runs in an enclave take longer, and many times longer above the EPC."
    )
    if any(stage.workload.own for stage in plan.stages):
        text += " Your own jobs' time is not included."
    notes = [Note("Expected", text), *skipped_notes(plan.skipped)]
    return [Notes("", stages, indent=0, apart=True), Notes("", notes)]
