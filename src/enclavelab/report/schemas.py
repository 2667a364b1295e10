"""JSON Schemas of job files, platform files and results, made from the models that read them."""

import json
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from enclavelab.core.errors import BadInput, suggest
from enclavelab.core.units import DURATION_PATTERN, any_case
from enclavelab.jobs import Job
from enclavelab.jobs.fields import Value
from enclavelab.jobs.job import FORMAT as JOB_FORMAT
from enclavelab.platforms.catalog import Spec, Unit, specs
from enclavelab.platforms.files import FORMAT as PLATFORM_FORMAT
from enclavelab.platforms.files import PlatformFile
from enclavelab.platforms.quantities import text_pattern, unit_pattern
from enclavelab.results import FORMAT, Document
from enclavelab.results.storage import KINDS
from enclavelab.tuning.job.plan import Tune
from enclavelab.tuning.strategies.registry import strategy_names

_TRUTHS = ("0", "1", "f", "false", "n", "no", "off", "on", "t", "true", "y", "yes")


def schema_names() -> list[str]:
    return sorted(["job", "platform", *KINDS])


def schema_text(name: str) -> str:
    """For 'job', 'platform' or a kind of result."""
    if name not in schema_names():
        raise BadInput(f"There is no schema '{name}'.", suggest(name, schema_names()))
    make = {"job": _job_schema, "platform": _platform_schema}.get(name)
    schema = make() if make else _result_schema(KINDS[name])
    return json.dumps({"$schema": _JsonDialect.schema_dialect} | schema, indent=2)


class _JsonDialect(GenerateJsonSchema):
    """For a file that enclavelab writes."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class _TomlDialect(_JsonDialect):
    """For a file that people write. TOML has no null, and Pydantic reads "80" as a number."""

    def nullable_schema(self, schema: Any) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        described = super().default_schema(schema)
        return {key: value for key, value in described.items() if value is not None}

    def model_field_schema(self, schema: Any) -> JsonSchemaValue:
        described = super().model_field_schema(schema)
        inner = schema["schema"]
        while inner["type"] in ("default", "nullable"):
            inner = inner["schema"]
        if inner["type"] == "int" and not inner.get("strict"):
            return described | {"type": ["integer", "string"], "pattern": r"^\s*\+?[0-9_.]+\s*$"}
        if inner["type"] == "bool":
            del described["type"]
            text = {"type": "string", "pattern": f"^{any_case(_TRUTHS)}$"}
            return described | {"anyOf": [{"enum": [True, False, 0, 1]}, text]}
        return described


def _result_schema(model: type[Document]) -> JsonSchemaValue:
    """Unknown keys pass, as they do in the reader: a later release may add some."""
    schema = model.model_json_schema(schema_generator=_JsonDialect)
    schema["required"] = ["format", "kind", *schema["required"]]
    schema["properties"]["format"]["maximum"] = FORMAT
    schema["properties"]["release"].pop("default")
    return schema


def _job_schema() -> JsonSchemaValue:
    schema = Job.model_json_schema(schema_generator=_TomlDialect)
    schema["description"] = "An enclavelab job file: a target, with a load and parameters."
    schema["properties"]["format"]["maximum"] = JOB_FORMAT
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
    schema = Tune.model_json_schema(schema_generator=_TomlDialect)
    keys = schema["properties"]
    keys["strategy"]["enum"] = strategy_names()
    keys["budget"] |= {"type": ["integer", "string"], "minimum": 1, "pattern": DURATION_PATTERN}
    return schema | {"not": {"required": ["maximize", "minimize"]}}


def _platform_schema() -> JsonSchemaValue:
    schema = PlatformFile.model_json_schema(schema_generator=_TomlDialect)
    schema["description"] = "An enclavelab platform file: a machine's costs."
    schema["anyOf"] = [{"required": ["base"]}, {"required": ["constants"]}]
    schema["properties"]["format"]["maximum"] = PLATFORM_FORMAT

    constants = [spec for spec in specs().values() if spec.group == "platform"]
    schema["properties"]["constants"] = {
        "type": "object",
        "properties": {spec.name: _constant(spec) for spec in constants},
        "additionalProperties": False,
    }
    (table,) = schema["$defs"].values()
    units = sorted({spec.unit for spec in constants})
    schema["$defs"] = {_name(unit): _written(unit, table) for unit in units}
    return schema


def _name(unit: Unit) -> str:
    return unit.replace("/", "_per_")


def _constant(spec: Spec) -> JsonSchemaValue:
    """The limits hold only for a bare number, which is in the setting's own unit."""
    return {
        "description": spec.meaning,
        "$ref": f"#/$defs/{_name(spec.unit)}",
        "minimum": spec.min,
        "maximum": spec.max,
    }


def _written(unit: Unit, table: JsonSchemaValue) -> JsonSchemaValue:
    """A value alone, or in a table with its unit, range and source."""
    numbers = {"flag": ["boolean", "integer"], "count": ["integer"]}.get(unit, ["number"])
    value = {"type": [*numbers, "string"], "pattern": text_pattern(unit)}
    keys = table["properties"]
    own = {
        "value": value,
        "unit": keys["unit"] | {"pattern": rf"^\s*{unit_pattern(unit)}\s*$"},
        "range": keys["range"] | {"items": value},
    }
    return {"anyOf": [value, table | {"title": "Constant", "properties": keys | own}]}
