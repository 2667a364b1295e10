"""platforms.md, from the built-in platform files."""

from enclavelab.core.files import read_toml
from enclavelab.platforms import DEFAULT_PLATFORM, Constant, load_platform, platform_names, specs
from enclavelab.platforms.files import PlatformFile, WrittenConstant, common_constants
from enclavelab.platforms.quantities import format_value
from reference.models import written_keys
from reference.page import Page, anchor, code, contents, link, prose
from reference.settings import meanings
from reference.sources import PACKAGE, toml_header

_DATA = PACKAGE / "platforms/data"
_COMMON, _SHARED = "_common", "Shared by all platforms"
_SECTIONS = ["Built-in platforms", "Keys of a platform file", "Constants", "Fitted constants"]


def page() -> Page:
    page = Page(
        "platforms.md",
        "Platforms",
        "The built-in machines: each constant, its source, and whether it is fitted.",
    )
    page.text(contents([*_SECTIONS, "Values and sources"]))
    _overview(page)
    page.heading("Keys of a platform file")
    page.text("[Measure and calibrate](../measure.md#platform-files) shows how to write one.")
    written_keys(page, PlatformFile, "file")
    page.text("A constant is either a value alone, which has no range, or a table of these keys.")
    written_keys(page, WrittenConstant, "constant")
    page.heading("Constants")
    page.text("Every platform gives these, and `--set NAME=VALUE` overrides one.")
    words = meanings()
    rows = (
        [code(name), spec.unit, page.describe(name, words.get(name))]
        for name, spec in specs().items()
        if spec.group == "platform"
    )
    page.table(["Constant", "Unit", "Meaning"], rows)
    own = _own_constants()
    _fitted(page, own)
    page.heading("Values and sources")
    page.text(
        "The figures in brackets are the lowest and the highest likely value. They give the ends "
        "of a prediction's range."
    )
    for name, constants in own.items():
        page.heading(_title(name), 3)
        page.text(prose(toml_header(_DATA / f"{name}.toml")))
        if base := read_toml(_DATA / f"{name}.toml").get("base"):
            page.text(f"It takes every other constant from {_linked(base.removesuffix('.toml'))}.")
        page.items(
            f"{code(key)}: **{_value(key, each)}**{_range(key, each)}, {each.origin}. "
            + page.describe(f"{name} {key}", each.source)
            for key, each in constants.items()
        )
    return page


def _overview(page: Page) -> None:
    page.heading("Built-in platforms")
    page.text(
        f"`--platform` takes one of these names, or a file. The default is `{DEFAULT_PLATFORM}`. "
        "The EPC is the memory that enclaves can use, and an OCALL is a call out of one. In a "
        "cloud VM, give your own EPC's size with `--epc`, and name the [host](settings.md#hosts)."
    )
    rows = []
    for name in platform_names():
        platform = load_platform(name)
        shown = {key: _value(key, each) for key, each in platform.constants.items()}
        ocall = f"{shown['ocall_ns']}, {platform.constants['ocall_ns'].origin}"
        enclave = [shown["epc_bytes"], ocall] if platform.constants["sgx"].value else ["none"] * 2
        machine = page.describe(f"platform {name}", platform.description)
        rows.append([_linked(name), machine, f"{shown['cores']} × {shown['smt']}", *enclave])
    page.table(["Platform", "Machine", "Cores × threads", "EPC", "OCALL under Gramine"], rows)


def _fitted(page: Page, own: dict[str, dict[str, Constant]]) -> None:
    page.heading("Fitted constants")
    page.text(
        "Each of these was chosen so that the model matches the published cases beside it. Those "
        "cases therefore say nothing about the model's [accuracy](accuracy.md). A platform also "
        "has the fitted constants of its base."
    )
    rows = (
        [_linked(name), code(key), _value(key, each), code(*each.fitted_to)]
        for name, constants in own.items()
        for key, each in constants.items()
        if each.origin == "fitted"
    )
    page.table(["Platform", "Constant", "Value", "Fitted to"], rows)


def _own_constants() -> dict[str, dict[str, Constant]]:
    """Those that each file gives itself."""
    own = {}
    for name in platform_names():
        constants = load_platform(name).constants
        own[name] = {key: constants[key] for key in read_toml(_DATA / f"{name}.toml")["constants"]}
    return own | {_COMMON: common_constants()}


def _title(name: str) -> str:
    return _SHARED if name == _COMMON else name


def _linked(name: str) -> str:
    return link("the shared ones" if name == _COMMON else code(name), anchor(_title(name)))


def _value(key: str, constant: Constant) -> str:
    unit = specs()[key].unit
    return format_value(specs()[key], constant.value) + f" {unit}" * (unit in ("ns/B", "Hz"))


def _range(key: str, constant: Constant) -> str:
    low, high = (format_value(specs()[key], end) for end in constant.range)
    return "" if low == high else f" ({low} to {high})"
