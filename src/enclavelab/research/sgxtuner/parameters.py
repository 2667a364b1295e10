"""SGXTuner's parameters, in either of its dialects."""

import re
from typing import Any
from xml.etree.ElementTree import Element

from enclavelab.jobs.fields import Value
from enclavelab.platforms.catalog import specs
from enclavelab.research.sgxtuner.document import ConfXml
from enclavelab.research.sgxtuner.programs import PLACEHOLDER
from enclavelab.runtimes.registry import all_runtimes

Fields = dict[str, Value]
_CALLING = "mn"
"""The mode of sgx-musl, whose settings SGXTuner searches."""
_LEVELS = "runtime, compile, service-config"
_RESERVED = ("host", "port", "build", "runtime", "calling")


def read_parameters(document: ConfXml, notes: list[str]) -> dict[str, dict[str, Any]]:
    """The [parameters] table, after a [build] table if any is a compile-time one."""
    tables: dict[str, Fields] = {}
    step, build_env = None, {}
    names: set[str] = set()
    for element in document.root.iter():
        in_old_dialect = document.parent(element).tag == "musl-params"
        if element.tag not in ("int-parameter", "bool-parameter") and not in_old_dialect:
            continue
        name = document.take(element, "name")
        if not re.fullmatch(r"[^=\s]+", name) or name in names:
            wrong = f"the name {name!r} is used twice" if name in names else None
            wrong = wrong or f"<{element.tag}> has {f'the name {name!r}' if name else 'no name'}"
            raise document.fault(f"{wrong}.", "Give each a <name> of its own, without = or spaces.")
        names.add(name)
        if element.tag == "bool-parameter":
            table = _switch(document, element, name)
        else:
            step = _step(document, element, name, step, notes)
            table = _range(document, element, name, step, notes)
        key = re.sub(r"^(?![A-Za-z_])|[^\w.-]", "_", name, flags=re.ASCII)
        while key in tables or key in _RESERVED:
            key += "_"
        tables[key] = table
        level = document.take(element, "level") or "runtime"
        if level == "runtime":
            table["env"] = name
            if (setting := _setting_named(name)) and "max" in table:
                is_free = all(other.get("setting") != setting for other in tables.values())
                if is_free and int(table["max"]) <= specs()[setting].max:
                    table["setting"] = setting
        elif level == "compile":
            build_env[name] = f"{{{key}}}"
        elif level == "service-config":
            notes.append(
                f"{name} belongs in the service's configuration. List that file under [templates], "
                f"write '{name} {{{key}}}' in it, and give the target the template's path."
            )
        else:
            raise document.fault(f"the <level> of {name} is {level!r}.", f"Use {_LEVELS}.")
    if not tables:
        raise document.fault(
            "it has no parameters.", "Give SGXTuner's conf.xml, with <target-params>."
        )
    if any("setting" in table for table in tables.values()):
        model = next(one for one in all_runtimes() if one.always_calls == _CALLING)
        for name, value in (("runtime", model.priced_as(_CALLING)), ("calling", _CALLING)):
            tables[name] = {"default": value, "setting": name}
    if not build_env:
        return {"parameters": tables}
    notes.append(
        f"Write the build's command in place of {PLACEHOLDER} under [build]. It has the "
        "compile-time parameters as variables, and should write into {build}."
    )
    return {"build": {"command": [PLACEHOLDER], "env": build_env}, "parameters": tables}


def _step(
    document: ConfXml, element: Element, name: str, previous: int | None, notes: list[str]
) -> int:
    step = document.whole(element, "step", name)
    if step == 0:
        raise document.fault(f"the <step> of {name} is 0.", "Make it 1 or more.")
    if step is None and previous:
        notes.append(f"{name} has no step, so as in SGXTuner it has the one before it, {previous}.")
    elif step is None:
        notes.append(f"{name} has no step, so it gets 1.")
    return step or previous or 1


def _range(document: ConfXml, element: Element, name: str, step: int, notes: list[str]) -> Fields:
    low, high, given = (document.whole(element, t, name) for t in ("minimum", "maximum", "default"))
    if low is None or high is None or low > high:
        raise document.fault(f"{name} has no range.", "Give it a <minimum>, and a <maximum> above.")
    default = low if given is None else min(max(given, low), high)
    if given not in (None, default):
        notes.append(f"The default of {name}, {given}, is out of range, so it starts at {default}.")
    elif (default - low) % step:
        notes.append(f"The default of {name}, {given}, is between steps, so it is one more value.")
    return {"min": low, "max": high, "step": step, "default": default}


def _switch(document: ConfXml, element: Element, name: str) -> Fields:
    default = document.take(element, "default")
    if default.lower() not in ("true", "false", ""):
        raise document.fault(f"the <default> of {name} is {default!r}.", "Write true or false.")
    texts: Fields = {tag: document.take(element, tag) for tag in ("true", "false")}
    if not any(texts.values()):
        texts = {tag: tag for tag in texts}
    return texts | {"default": default.lower() == "true"}


def _setting_named(variable: str) -> str | None:
    """It may be bare, or have the prefix of sgx-musl's variables or of a runtime's."""
    settings = [name for name, spec in specs().items() if spec.modes == [_CALLING]]
    keys = [(one.key(name), name) for one in all_runtimes() for name in settings]
    prefixes = {"", "musl_", *(key.lower().removesuffix(name) for key, name in keys if key)}
    return {prefix + name: name for prefix in prefixes for name in settings}.get(variable.lower())
