"""A job's parameters: the values that each may take, and the one used by default."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from enclavelab.jobs.fields import JobTable, Text, Value, Variable, as_text


def _scalar(value: object) -> object:
    as_text(value)
    return value


def _number(value: object) -> object:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError(f"{value!r} is not a number.\nWrite a number, without quotes.")
    return value


def _listed(value: object) -> object:
    return value if isinstance(value, list | tuple) else [] if value == "" else [value]


Words = Annotated[
    tuple[Text, ...], BeforeValidator(_listed, json_schema_input_type=Value | list[Value])
]
Name = Annotated[str, Field(min_length=1)]
Scalar = Annotated[Value, BeforeValidator(_scalar)]
Number = Annotated[int | float, BeforeValidator(_number)]


class Parameter(JobTable):
    """A range, a list of choices, a switch, or just a value.

    A bare list, such as `["a", "b"]`, is short for `choices`, and a bare value for `default`. An
    option such as `--set`, `--calling` or `--key` overrides the default of a parameter that stands
    for the same thing. The command stops if that parameter is being tuned or swept.
    """

    default: Scalar | None = None
    """The value that is used unless it is tuned or swept. Without it, that is the first choice, or
    `min`, or false for a switch.
    """
    min: Number | None = None
    """The lowest value of a range."""
    max: Number | None = None
    """The highest value of a range."""
    step: Number | None = None
    """The distance between the values of a range. Without it, a range of whole numbers has each
    of them, and any other has 101 values. A default between two steps is one more value.
    """
    log: bool = False
    """Whether the range is searched on a logarithmic scale. Without a `step`, it then has four
    values to each doubling.
    """
    choices: tuple[Scalar, ...] | None = None
    """The values that it may take. Numbers are taken as ordered."""
    true: Words | None = None
    """The arguments that a switch stands for when it is on. Where a switch stands for none, an
    argument that is just `{NAME}` is dropped, and its variable, setting or key is not set.
    """
    false: Words | None = None
    """The arguments that a switch stands for when it is off. Without it, there are none."""
    env: Variable | None = None
    """A variable of the target that takes its value."""
    setting: Name | None = None
    """A setting that takes its value, or `calling`, `runtime`, `platform`, `host`, `cores` or
    `epc`. `bench` takes its settings from its own options alone.
    """
    key: Name | None = None
    """A key of the runtime's configuration that takes its value, as with `--key`. Only a real
    runtime under `run` or `tune` reads it.
    """

    @property
    def value(self) -> Value:
        """The default, or else the first choice, or else the minimum."""
        candidates = (self.default, *(self.choices or ()), self.min, False)
        return next(value for value in candidates if value is not None)

    @property
    def is_switch(self) -> bool:
        return self.true is not None or self.false is not None

    @property
    def varies(self) -> bool:
        """Whether it has more than one value."""
        if self.choices:
            return len(set(map(as_text, self.choices))) > 1
        return self.is_switch or self.min != self.max

    @property
    def words(self) -> tuple[str, ...]:
        """The arguments that its value stands for."""
        if self.is_switch:
            return (self.true if self.value else self.false) or ()
        return (as_text(self.value),)

    @property
    def text(self) -> str:
        return " ".join(self.words)

    @property
    def places(self) -> list[tuple[str, str]]:
        """Where its value goes without being named in braces, such as ('env', 'TZ')."""
        named = {"env": self.env, "setting": self.setting and self.setting.lower(), "key": self.key}
        return [(kind, name) for kind, name in named.items() if name]

    def held(self) -> Self:
        """With its default as its only value."""
        no_range = {"min": None, "max": None, "step": None, "log": False}
        return self.model_copy(update=no_range | {"default": self.value, "choices": (self.value,)})

    def in_place_of(self, ready: "Parameter") -> Self:
        """These values, going where those of a ready space's parameter go unless it says."""
        taken = {name: getattr(ready, name) for name in ("env", "setting", "key")}
        if any(getattr(self, name) for name in taken):
            taken = {}
        values = self.choices or (self.value,)
        if ready.is_switch and not self.is_switch and all(isinstance(v, bool) for v in values):
            taken |= {"true": ready.true, "false": ready.false, "choices": values}
        if self.default is None and self._has(ready.value):
            taken["default"] = ready.value
        return self.model_copy(update=taken)

    def _has(self, value: Value) -> bool:
        if self.min is None or self.max is None:
            return as_text(value) in map(as_text, self.choices or ())
        return not isinstance(value, bool | str) and self.min <= value <= self.max

    @model_validator(mode="before")
    @classmethod
    def _from_shorthand(cls, value: object) -> object:
        if isinstance(value, list):
            return {"choices": value}
        return {"default": value} if isinstance(value, Value) else value

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.is_switch and not all(
            isinstance(value, bool) for value in (self.value, *(self.choices or ()))
        ):
            raise ValueError(
                "'true' and 'false' make it a switch, and it has other values.\n"
                "Give it only default = true or default = false."
            )
        if self.min is not None and self.max is not None:
            self._check_range(self.min, self.max)
        elif self.log or (self.min, self.max, self.step) != (None, None, None):
            raise ValueError("a range needs both ends.\nGive 'min' and 'max'.")
        elif self.choices == () or not (self.choices or self.default is not None or self.is_switch):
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
