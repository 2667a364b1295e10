"""Running the suite."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from enclavelab.backends import open_backend
from enclavelab.bench.registry import workloads
from enclavelab.bench.sizes import QUICK_EPC_BYTES
from enclavelab.bench.workload import Form, Request
from enclavelab.jobs import Launch
from enclavelab.measuring import Variant, measure_variants
from enclavelab.platforms import SettingOptions
from enclavelab.results import Measurement


def bench(
    names: Sequence[str] = (),
    settings: SettingOptions | None = None,
    *,
    on: Sequence[str] = ("native", "emulator"),
    sizes: Sequence[str] = (),
    forms: Sequence[Form] = (),
    runs: int | None = None,
    quick: bool = False,
) -> Measurement:
    """Run the named workloads on each backend."""
    options = settings or SettingOptions("coffee-lake")
    small = {"epc": QUICK_EPC_BYTES} if quick and not options.epc else {}
    epc = int(options.resolve(small).values["epc_bytes"])
    variants = []
    with tempfile.TemporaryDirectory(prefix="enclavelab-bench-") as scratch:
        for workload in (workloads()[name] for name in names):
            for size in (sizes or ["low"]) if workload.sizes else [""]:
                for form in forms or ["whole"]:
                    folder = Path(tempfile.mkdtemp(dir=scratch))
                    for case in workload.cases(Request(size, epc, folder, form, quick, 2)):
                        if case.prepare:
                            case.prepare()
                        for name in on:
                            resolved = options.resolve({**small, **case.changes})
                            backend = open_backend(name, resolved, launch=Launch(output="capture"))
                            label = " ".join([name, size, form, *case.point.values()])
                            variants.append(Variant(label, case.job, backend, read=case.read))
        return measure_variants(variants, runs=runs or 1, warmup=0)
