"""Reading the value of a setting, with its unit and its limits."""

import re

from enclavelab.core.errors import BadInput, suggest
from enclavelab.core.units import any_case, format_seconds, format_size, parse_size
from enclavelab.platforms.catalog import Spec, Unit

Value = bool | int | float | str

_NUMBER = r"[-+]?(?:[0-9][0-9_]*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_QUANTITY = re.compile(rf"({_NUMBER})\s*(.*)")
_FLAGS = {"true": 1, "on": 1, "yes": 1, "1": 1, "false": 0, "off": 0, "no": 0, "0": 0}
_SCALES: dict[Unit, dict[str, float]] = {
    "ns": {"ns": 1, "us": 1e3, "µs": 1e3, "ms": 1e6, "s": 1e9},
    "ns/B": {"ns/b": 1},
    "Hz": {"hz": 1, "khz": 1e3, "mhz": 1e6, "ghz": 1e9},
    "count": {"count": 1},
    "ratio": {"ratio": 1, "x": 1, "%": 0.01},
}
_EXAMPLES: dict[Unit, str] = {
    "ns": "a time such as 850ns, 4.5us or 2ms",
    "ns/B": "nanoseconds per byte, such as 0.25",
    "B": "a size such as 64K or 92M",
    "Hz": "a rate such as 250Hz",
    "count": "a whole number",
    "ratio": "a number such as 1.5 or 20%",
    "flag": "true or false",
}


def read_value(spec: Spec, value: Value, unit: str = "") -> float:
    """`value` in the setting's own unit, which is also that of a number given without one."""
    text = str(value).strip() if unit in ("", spec.unit) else f"{value} {unit}"
    number = _number(spec, text)
    if number is None and spec.choices:
        raise BadInput(f"{spec.name} cannot be '{text:.60}'.", suggest(text, spec.choices))
    if number is None:
        raise BadInput(f"{spec.name} cannot be '{text:.60}'.", f"Give {_EXAMPLES[spec.unit]}.")
    if not spec.min <= number <= spec.max:
        raise BadInput(
            f"{spec.name} cannot be {text:.60}.",
            f"Give a value from {format_value(spec, spec.min)} to {format_value(spec, spec.max)}.",
        )
    return number


def _number(spec: Spec, text: str) -> float | None:
    if spec.choices:  # by name, or by the number that this gave before
        numbers = {name: float(number) for number, name in enumerate(spec.choices)}
        return (numbers | {str(number): number for number in numbers.values()}).get(text)
    if spec.unit == "flag":
        flag = _FLAGS.get(text.lower().removesuffix(".0"))
        return None if flag is None else float(flag)
    match = _QUANTITY.fullmatch(text)
    if not match:
        return None
    try:
        number = float(match[1]) * _scale(spec, match[2].lower())
    except (BadInput, KeyError, ValueError):
        return None
    if spec.unit == "B":
        return round(number, 0)
    return None if spec.unit == "count" and not number.is_integer() else number


def _scale(spec: Spec, unit: str) -> float:
    if not unit:
        return 1
    if spec.unit == "B" and unit.isalpha():
        return parse_size(f"1{unit}")
    return _SCALES[spec.unit][unit]


def unit_pattern(unit: Unit) -> str:
    """For a JSON Schema: what may follow a number of this unit."""
    sizes = ["b", *(prefix + rest for prefix in "kmgt" for rest in ("", "b", "i", "ib"))]
    return any_case(sizes if unit == "B" else _SCALES.get(unit, [unit])) + "?"


def text_pattern(unit: Unit) -> str:
    """For a JSON Schema: a value of this unit, written as text."""
    if unit == "flag":
        return rf"^\s*{any_case(_FLAGS)}(?:\.0)?\s*$"
    return rf"^\s*{_NUMBER}\s*{unit_pattern(unit)}\s*$"


def format_value(spec: Spec, number: float) -> str:
    if number in range(len(spec.choices)):
        return spec.choices[int(number)]
    if spec.unit == "flag":
        return "true" if number else "false"
    if spec.unit == "ns":
        return format_seconds(number * 1e-9)
    if spec.unit == "B":
        return format_size(number)
    return f"{number:,.10g}"
