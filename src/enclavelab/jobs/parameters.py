"""A job's parameters: the values that each may take, and the one used by default."""

from typing import Annotated, Self

from pydantic import BeforeValidator, model_validator

from enclavelab.jobs.fields import Table, Value, as_text


def _scalar(value: object) -> object:
    as_text(value)
    return value


def _number(value: object) -> object:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError(f"{value!r} is not a number.\nWrite a number, without quotes.")
    return value


Scalar = Annotated[Value, BeforeValidator(_scalar)]
Number = Annotated[int | float, BeforeValidator(_number)]


class Parameter(Table):
    """A range, a list of choices, or just a value."""

    default: Scalar | None = None
    min: Number | None = None
    max: Number | None = None
    step: Number | None = None
    log: bool = False
    choices: tuple[Scalar, ...] | None = None

    @property
    def value(self) -> Value:
        """The default, or else the first choice, or else the minimum."""
        candidates = (self.default, *(self.choices or ()), self.min)
        return next(value for value in candidates if value is not None)

    @model_validator(mode="before")
    @classmethod
    def _from_shorthand(cls, value: object) -> object:
        if isinstance(value, list):
            return {"choices": value}
        return {"default": value} if isinstance(value, Value) else value

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.min is not None and self.max is not None:
            self._check_range(self.min, self.max)
        elif self.log or (self.min, self.max, self.step) != (None, None, None):
            raise ValueError("a range needs both ends.\nGive 'min' and 'max'.")
        elif self.choices == () or (self.choices is None and self.default is None):
            raise ValueError("it has no values.\nGive 'min' and 'max', 'choices' or 'default'.")
        elif self.choices and self.value not in self.choices:
            choices = ", ".join(map(as_text, self.choices))
            raise ValueError(f"{self.value!r} is not one of its choices.\nChoose from {choices}.")
        return self

    def _check_range(self, low: float, high: float) -> None:
        if self.choices is not None:
            raise ValueError("it has both a range and choices.\nKeep one of them.")
        if low > high:
            raise ValueError(f"min ({low}) is above max ({high}).\nSwap them.")
        if self.step is not None and self.step <= 0:
            raise ValueError(f"step is {self.step}.\nMake it more than 0.")
        if self.log and low <= 0:
            raise ValueError(f"a log scale cannot start at {low}.\nMake min more than 0.")
        if isinstance(self.value, bool | str) or not low <= self.value <= high:
            raise ValueError(
                f"{self.value!r} is outside its range.\nUse a number from {low} to {high}."
            )
