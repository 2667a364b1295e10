"""The schema of a job file."""

from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import JsonSchemaValue

from enclavelab.core.units import DURATION_PATTERN
from enclavelab.jobs import Job
from enclavelab.jobs.fields import Value
from enclavelab.jobs.job import FORMAT
from enclavelab.report.schemas.dialects import Toml
from enclavelab.tuning.plan import Tune
from enclavelab.tuning.strategies.registry import strategy_names


def job_schema() -> JsonSchemaValue:
    schema = Job.model_json_schema(schema_generator=Toml)
    schema["description"] = "An enclavelab job file: a target, with a load and parameters."
    schema["properties"]["format"]["maximum"] = FORMAT
    schema["properties"]["tune"] = _tune()
    schema["if"] = {"required": ["load"]}
    schema["then"] = {"properties": {"target": {"required": ["port"]}}}

    tables = schema["$defs"]
    value = TypeAdapter[Any](Value).json_schema()
    choices = {"type": "array", "items": value, "minItems": 1}
    ranges = {"min": ["max"], "max": ["min"], "step": ["min", "max"]}
    parameter = tables["Parameter"] | {"dependentRequired": ranges, "minProperties": 1}
    tables["Parameter"] = {"anyOf": [parameter, choices, value]}
    # Pydantic also takes `json` by its field's name.
    metric = tables["Metric"] | {"oneOf": [{"required": [key]} for key in ("regex", "json", "key")]}
    metric["properties"]["key"] = metric["properties"]["json"]
    tables["Metric"] = {"anyOf": [metric, {"type": "string"}]}
    return schema


def _tune() -> JsonSchemaValue:
    """A job keeps this table unread, for `tune` to check."""
    schema = Tune.model_json_schema(schema_generator=Toml)
    keys = schema["properties"]
    keys["strategy"]["enum"] = strategy_names()
    keys["budget"] |= {"type": ["integer", "string"], "minimum": 1, "pattern": DURATION_PATTERN}
    return schema | {"not": {"required": ["maximize", "minimize"]}}
