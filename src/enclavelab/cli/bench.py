"""`enclavelab bench`."""

from typing import Annotated

from typer import Argument, Option

from enclavelab.cli import options


def bench(
    names: Annotated[list[str], Argument()],
    on: options.OnOption = None,
    size: Annotated[list[str] | None, Option("--size")] = None,
    ported: Annotated[bool, Option("--ported")] = False,
    quick: Annotated[bool, Option("--quick")] = False,
    runs: options.RunsOption = None,
    epc: options.EpcOption = None,
    json: options.JsonOption = None,
) -> None:
    """Run the standard workloads on any backend."""
    from enclavelab.bench import bench as run_suite
    from enclavelab.platforms import SettingOptions
    from enclavelab.report.terminal import measurement_screen, show
    from enclavelab.results import write_result

    result = run_suite(
        names,
        SettingOptions("coffee-lake", epc=epc),
        on=on or ("native", "emulator"),
        sizes=size or (),
        forms=["ported"] if ported else [],
        runs=runs,
        quick=quick,
    )
    if json is not None:
        write_result(result, json)
    if json != "-":
        show(measurement_screen(result))
    result.raise_if_failed()
