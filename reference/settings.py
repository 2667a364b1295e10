"""settings.md, from the cost model's list of settings and its named choices."""

from enclavelab.measure.backends.registry import backend_class, backend_names
from enclavelab.platforms.catalog import Spec, runtime_models, specs
from enclavelab.platforms.hosts import HOSTS
from enclavelab.platforms.quantities import format_value
from enclavelab.runtimes.interface import Runtime
from enclavelab.runtimes.registry import all_runtimes
from reference.page import Page, code, contents
from reference.sources import CRATES, first_paragraph, own_docstring, rust_items, rust_module

_COSTS = CRATES / "costs/src"
_CHOICE = r'\w+ "([\w-]+)",'
_GROUPS = {"Runtime settings": "runtime", "Calling-mode settings": "calling"}


def meanings() -> dict[str, str]:
    return rust_items(_COSTS / "settings.rs", r"(\w+): \w+ = ")


def page() -> Page:
    page = Page(
        "settings.md",
        "Settings",
        "The runtimes, calling modes, mounts, hosts and backends, and what `--set` can change.",
    )
    page.text(contents(["Runtimes", "Calling modes", "Mounts", "Hosts", "Backends", *_GROUPS]))
    _runtimes(page)
    _choices(page)
    page.heading("Backends")
    page.text("A backend is what really runs a job. `--on` chooses it.")
    backends = {name: own_docstring(backend_class(name)) for name in backend_names()}
    _named(page, "Backend", {name: first_paragraph(words) for name, words in backends.items()})
    for heading, group in _GROUPS.items():
        page.heading(heading)
        if group == "runtime":
            page.text(
                "`--set NAME=VALUE` changes one of these, or a "
                "[platform's constant](platforms.md#constants). A name may be in either case. "
                "A time takes ns, us, ms or s. A size takes K, M, G and the like, all binary. "
                "A ratio may be a percentage. A value that you set has no range of uncertainty."
            )
        else:
            page.text(
                "Each starts with the modes that it applies to. A *worker* is a thread of the "
                "program, and a *responder* is a thread outside the enclave that makes calls for "
                "it. PAUSE is the instruction that a thread runs in each round of polling."
            )
        words = meanings()
        rows = (
            [code(name), _default(spec), page.describe(name, words.get(name))]
            for name, spec in specs().items()
            if spec.group == group
        )
        page.table(["Setting", "Default", "Meaning"], rows)
    return page


def _runtimes(page: Page) -> None:
    page.heading("Runtimes")
    page.text("A runtime stands between the program and the host. `--runtime` chooses it.")
    rows = []
    for name, model in runtime_models().items():
        words = rust_module(_COSTS / "runtimes" / name.replace("-", "_"))
        rows.append([code(name), page.describe(f"runtime {name}", words), code(*model.callings)])
    page.table(["Runtime", "What it is", "Calling modes that it has"], rows)
    page.text("In a runtime's own configuration, these keys stand for our settings.")
    page.items(
        f"{code(runtime.name)}: {', '.join(keys)}."
        for runtime in all_runtimes()
        if (keys := _keys(runtime))
    )


def _keys(runtime: Runtime) -> list[str]:
    pairs = runtime.setting_keys.items()
    return [f"{code(key)} for {code(name)}" for name, key in pairs if name in specs()]


def _choices(page: Page) -> None:
    page.heading("Calling modes")
    page.text("A calling mode is how a system call leaves the enclave. `--calling` chooses it.")
    _named(page, "Mode", rust_items(_COSTS / "modes.rs", _CHOICE))
    page.heading("Mounts")
    page.text("`--mount PATH=KIND` says how the files under a path are protected.")
    _named(page, "Kind", rust_items(_COSTS / "files.rs", _CHOICE))
    page.heading("Hosts")
    page.text(
        "`--host` says what the enclave's machine is. That decides the constant "
        "[`clock_fast_path`](platforms.md#constants): whether Gramine can read the clock without "
        "leaving the enclave. `--set` wins over the host. With neither, the platform file's value "
        'counts. In a job file, a parameter with `setting = "host"` names the host. A confidential '
        "VM has its own clock."
    )
    reads = {True: "Stays inside", False: "Leaves the enclave"}
    rows = (
        [code(name), page.describe(f"host {name}", host.description), reads[host.has_fast_clock]]
        for name, host in HOSTS.items()
    )
    page.table(["Host", "The machine", "A clock read"], rows)


def _named(page: Page, what: str, words: dict[str, str]) -> None:
    rows = ([code(name), page.describe(f"{what.lower()} {name}", words[name])] for name in words)
    page.table([what, "Meaning"], rows)


def _default(spec: Spec) -> str:
    value = format_value(spec, spec.default)
    return code(value) if spec.choices else value
