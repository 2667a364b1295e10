"""The parameter of a job that sets its threads, and the values to record."""

import re

from enclavelab.core.errors import BadInput
from enclavelab.jobs import Job
from enclavelab.jobs.parameters import Parameter

_NAME = re.compile(r"(.*[_.-])?(threads|workers)", re.IGNORECASE)
_MOST_RECORDINGS = 8


def threads_parameter(job: Job) -> tuple[str, list[int]] | None:
    """Its name and its values, the default first. None if the job has none that can vary."""
    target = [*job.target.command, *job.target.env.values(), *map(job.template_text, job.templates)]
    names = [
        name
        for name, parameter in job.parameters.items()
        if _NAME.fullmatch(name)
        and (parameter.choices or parameter.min is not None)
        and (parameter.env or any(f"{{{name}}}" in word for word in target))
    ]
    if "threads" in names:
        names = ["threads"]
    if len(names) > 1:
        raise BadInput(
            f"The parameters {' and '.join(names)} could each be the job's threads.",
            "Name one of them 'threads', or give the others a single value.",
        )
    if not names:
        return None
    counts = _counts(names[0], job.parameters[names[0]])
    return (names[0], counts) if len(counts) > 1 else None


def _counts(name: str, parameter: Parameter) -> list[int]:
    def whole(value: object) -> int:
        if isinstance(value, bool) or not isinstance(value, int) or value < 1:
            raise BadInput(
                f"The parameter '{name}' counts threads, so it cannot have the value {value!r}.",
                "Use whole numbers from 1 up.",
            )
        return value

    values = (
        sorted(map(whole, parameter.choices))
        if parameter.choices
        else range(whole(parameter.min), whole(parameter.max) + 1, whole(parameter.step or 1))
    )
    places = list(range(min(len(values), _MOST_RECORDINGS)))
    if len(values) > _MOST_RECORDINGS:
        # A thread more matters most when there are few.
        for step in places[1:]:
            spread = round(len(values) ** (step / (_MOST_RECORDINGS - 1))) - 1
            places[step] = max(spread, places[step - 1] + 1)
    return list(dict.fromkeys([whole(parameter.value), *(values[place] for place in places)]))
