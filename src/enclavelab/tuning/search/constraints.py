"""Constraints between parameters, written as expressions such as `workers <= 2 * cores`."""

import ast
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache

from simpleeval import EvalWithCompoundTypes, InvalidExpression

from enclavelab.core.errors import BadInput, suggest
from enclavelab.jobs.fields import Value
from enclavelab.tuning.search.space import Constraint

_FUNCTIONS = {"abs": abs, "max": max, "min": min}
_WORDS = {"true": True, "false": False}
_FIX = "Write a comparison of parameters, such as 'a <= 2 * b', joined by and, or, not."
_ALLOWED = (
    *(ast.BoolOp, ast.BinOp, ast.UnaryOp, ast.Compare, ast.IfExp, ast.Call),
    *(ast.Name, ast.Constant, ast.List, ast.Tuple),
)


def constraint(expression: str, names: Iterable[str], /, **fixed: Value) -> Constraint:
    """`names` are those of the parameters that it may use, and `fixed` those of no space."""
    known = list(names)
    for node in ast.walk(_parsed(expression)):
        if isinstance(node, ast.expr) and not isinstance(node, _ALLOWED):
            cause = f"The constraint '{expression}' cannot hold '{ast.unparse(node)}'."
            raise BadInput(cause, _FIX)
        if isinstance(node, ast.Name) and node.id not in (*known, *_FUNCTIONS, *_WORDS):
            raise BadInput(
                f"The constraint '{expression}' uses '{node.id}', which is not a parameter.",
                suggest(node.id, known),
            )
    return Expression(expression, _WORDS | fixed)


@dataclass(frozen=True, eq=False)
class Expression:
    text: str
    constants: Mapping[str, Value]

    def __call__(self, config: Mapping[str, Value]) -> bool:
        evaluator = _evaluator(self.text)
        evaluator.names = {**self.constants, **config}
        try:
            return bool(evaluator.eval(self.text, _parsed(self.text)))
        except ArithmeticError:  # Such as a ratio whose divisor is 0 in this configuration.
            return False
        except (InvalidExpression, TypeError, ValueError) as error:
            cause = f"The constraint '{self.text}' cannot be worked out: {error}."
            raise BadInput(cause, _FIX) from None

    def __str__(self) -> str:
        return self.text


@cache
def _parsed(text: str) -> ast.expr:
    try:
        return ast.parse(f"({text}\n)" if text.strip() else "", mode="eval").body
    except (SyntaxError, ValueError):
        raise BadInput(f"The constraint '{text}' is not an expression.", _FIX) from None


@cache
def _evaluator(text: str) -> EvalWithCompoundTypes:
    """Making one takes far longer than using it."""
    return EvalWithCompoundTypes(functions=dict(_FUNCTIONS))
