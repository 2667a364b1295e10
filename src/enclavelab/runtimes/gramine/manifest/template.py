"""Rendering a manifest template in Jinja's sandbox, knowing where each line came from.

What only Gramine or the user's -D options could supply is rendered as a number that stands for
it, since a number is valid TOML both inside quotes and outside. Where the template branches on
such a value, it is rendered once for each way.
"""

import os
import re
import traceback
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import wraps
from pathlib import Path
from typing import Any

from jinja2 import TemplateSyntaxError, Undefined, nodes
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from enclavelab.core.errors import BadInput
from enclavelab.runtimes.reading.configuration import place

STAND_IN = re.compile(r"9081726354(\d{6})")
_MARK = re.compile("\0(\\d+)\0")
_GRAMINES_OWN = ("gramine", "python", "ldd")
_MOST_RENDERINGS = 64
_MOST_CHARACTERS = 32 << 20
_LARGEST_COMPUTED = 1 << 20
# Their text becomes a value that the template may go on to test.
_CAPTURING = (nodes.AssignBlock, nodes.FilterBlock, nodes.Macro, nodes.CallBlock)


@dataclass
class Rendering:
    text: str
    lines: list[int]
    """For each line of the text, the template's line."""


@dataclass
class Template:
    path: Path
    source: str
    variables: Mapping[str, str]
    expressions: list[str] = field(default_factory=list)
    """What each stand-in stands for."""
    missing: set[str] = field(default_factory=set)
    """The variables that -D could supply."""
    environment: set[str] = field(default_factory=set)
    """The environment variables that were looked up."""
    choices: dict[str, bool] = field(default_factory=dict)

    def renderings(self) -> Iterator[Rendering]:
        """One for each way through the branches that cannot be decided."""
        if not re.search(r"\{[{%#]", self.source):
            yield Rendering(self.source, list(range(1, self.source.count("\n") + 2)))
            return
        waiting: list[dict[str, bool]] = [{}]
        render = self._compile()
        for _ in range(_MOST_RENDERINGS):
            fixed = waiting.pop()
            self.choices = dict(fixed)
            yield render()
            made = list(self.choices.items())
            for index in range(len(fixed), len(made)):
                waiting.append(dict(made[:index]) | {made[index][0]: True})
            if not waiting:
                return
        raise BadInput(
            f"{self.path} has too many branches on unknown values.", self.how_to_define()
        )

    def how_to_define(self) -> str:
        names = " ".join(f"-D {name}=VALUE" for name in sorted(self.missing))
        return (
            f"Give {names}, or the rendered manifest." if names else "Give the rendered manifest."
        )

    def stand_in(self, expression: str) -> str:
        if expression not in self.expressions:
            self.expressions.append(expression)
        return f"9081726354{self.expressions.index(expression):06}"

    def spelled(self, text: str) -> str:
        """With '{{ expression }}' for each stand-in."""

        def spell(match: re.Match[str]) -> str:
            known = int(match[1]) < len(self.expressions)
            return f"{{{{ {self.expressions[int(match[1])]} }}}}" if known else match[0]

        return STAND_IN.sub(spell, text)

    def _compile(self) -> Callable[[], Rendering]:
        unknown = _unknown_type(self)
        sandbox = _Sandbox(undefined=unknown, keep_trailing_newline=True)
        for table in (sandbox.filters, sandbox.tests):
            for name in table.keys() - {"default", "d", "defined", "undefined"}:
                table[name] = self._passing_unknowns(name, table[name], unknown)
        names: dict[str, Any] = {name: unknown(name=name) for name in _GRAMINES_OWN}
        names |= {"env": _Environment(self.environment), **self.variables}
        try:
            tree = sandbox.parse(self.source)
            _mark_lines(tree)
            compiled = sandbox.from_string(tree)
        except (TemplateSyntaxError, RecursionError, SyntaxError, ValueError) as error:
            raise BadInput(
                f"{place(self.path, getattr(error, 'lineno', None))}: not a valid Jinja template: "
                f"{str(getattr(error, 'message', error)).rstrip('.')}.",
                "Correct it. Braces that are meant as text go between {% raw %} and {% endraw %}.",
            ) from error

        def render() -> Rendering:
            pieces, size = [], 0
            try:
                for piece in compiled.generate(names):
                    pieces.append(piece)
                    if (size := size + len(piece)) > _MOST_CHARACTERS:
                        raise OverflowError("its text is too long")
            except Exception as error:  # a template's expressions can raise anything
                frames = traceback.extract_tb(error.__traceback__)
                lines = [frame.lineno for frame in frames if frame.filename == "<template>"]
                raise BadInput(
                    f"{place(self.path, lines[-1] if lines else None)}: cannot be rendered: "
                    f"{str(error).rstrip('.') or type(error).__name__}.",
                    self.how_to_define(),
                ) from error
            return _unmarked("".join(pieces))

        return render

    def _passing_unknowns(self, name: str, function: Any, unknown: type[Undefined]) -> Any:
        """A filter or test whose result is unknown if any of its arguments is."""

        @wraps(function)
        def passing(*arguments: Any, **options: Any) -> Any:
            given = [*arguments, *options.values()]
            text = " ".join(str(one) for one in given if isinstance(one, str | int | Undefined))
            if STAND_IN.search(text):
                return unknown(hint=f"{name}({re.sub('{{ | }}', '', self.spelled(text))})")
            return function(*arguments, **options)

        return passing


class _Sandbox(ImmutableSandboxedEnvironment):
    """Jinja's own bounds a range, but neither a power nor a repetition."""

    intercepted_binops = frozenset(("*", "**"))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        size = 0
        if operator == "*":
            for items, times in ((left, right), (right, left)):
                if isinstance(items, str | list | tuple) and isinstance(times, int):
                    size = len(items) * times
        elif isinstance(left, int) and isinstance(right, int):
            size = left.bit_length() * right
        if size > _LARGEST_COMPUTED:
            raise OverflowError(f"the result of {operator} is too large")
        return super().call_binop(context, operator, left, right)


class _Environment(dict[str, str]):
    """The `env` of a template: this process's, as it would be gramine-manifest's."""

    def __init__(self, asked: set[str]) -> None:
        super().__init__(os.environ)
        self._asked = asked

    def __getitem__(self, name: str) -> str:
        self._asked.add(str(name))
        return super().__getitem__(name)

    def get(self, name: str, default: Any = None) -> Any:
        self._asked.add(str(name))
        return super().get(name, default)


def _unknown_type(template: Template) -> type[Undefined]:
    class Unresolved(Undefined):
        def _expression(self) -> str:
            if self._undefined_exception.__name__ == "SecurityError":
                self._fail_with_undefined_error()
            name = str(self._undefined_hint or self._undefined_name)
            if isinstance(self._undefined_obj, _Environment):
                return f"env.{name}"
            if not (self._undefined_hint or name in _GRAMINES_OWN):
                template.missing.add(name)
            return name

        def __str__(self) -> str:
            # Jinja's own value for `a if b` without an else.
            is_empty = (self._undefined_hint or "").startswith("the inline if-expression")
            return "" if is_empty else template.stand_in(self._expression())

        __repr__ = __str__

        def __bool__(self) -> bool:
            return template.choices.setdefault(self._expression(), False)

        def __iter__(self) -> Iterator[Any]:
            yield Unresolved(hint=f"{self._expression()}[...]")

        def __getattr__(self, name: str) -> Any:
            if name.startswith(("_", "jinja_")) or name in ("unsafe_callable", "alters_data"):
                raise AttributeError(name)
            return Unresolved(hint=f"{self._expression()}.{name}")

    def operation(form: str) -> Callable[..., Undefined]:
        def apply(self: Unresolved, *others: Any, **_: Any) -> Undefined:
            words = (
                one._expression() if isinstance(one, Unresolved) else repr(one) for one in others
            )
            return Unresolved(hint=form.format(self._expression(), ", ".join(words)))

        return apply

    forms = {"call": "{}({})", "getitem": "{}[{}]", "contains": "{1} in {0}", "neg": "-{}"}
    signs = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
    forms |= {name: f"{{}} {sign} {{}}" for name, sign in signs.items()}
    signs = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%"}
    for name, sign in (signs | {"pow": "**"}).items():
        forms |= {name: f"{{}} {sign} {{}}", f"r{name}": f"{{1}} {sign} {{0}}"}
    for name, form in forms.items():
        setattr(Unresolved, f"__{name}__", operation(form))
    return Unresolved


def _mark_lines(node: nodes.Node) -> None:
    """Put its line's number before each line of the template's own text."""
    if isinstance(node, nodes.TemplateData):
        lines = enumerate(node.data.split("\n"), node.lineno)
        node.data = "\n".join(f"\0{number}\0{line}" for number, line in lines)
    elif not isinstance(node, _CAPTURING):
        for child in node.iter_child_nodes():
            _mark_lines(child)


def _unmarked(text: str) -> Rendering:
    lines, numbers, number = [], [], 1
    for marked in text.split("\n"):
        line = first = ""
        for index, piece in enumerate(_MARK.split(marked)):
            if index % 2:
                number = int(piece)
            else:
                line += piece
                first = first or (str(number) if piece.strip() else "")
        lines.append(line)
        numbers.append(int(first or number))
    return Rendering("\n".join(lines), numbers)
