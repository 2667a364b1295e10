"""The schema of a platform file, with each constant of the cost model."""

from pydantic.json_schema import JsonSchemaValue

from enclavelab.platforms.catalog import Spec, Unit, specs
from enclavelab.platforms.files import FORMAT, PlatformFile
from enclavelab.platforms.quantities import text_pattern, unit_pattern
from enclavelab.report.schemas.dialects import Toml


def platform_schema() -> JsonSchemaValue:
    schema = PlatformFile.model_json_schema(schema_generator=Toml)
    schema["description"] = "An enclavelab platform file: a machine's costs."
    schema["anyOf"] = [{"required": ["base"]}, {"required": ["constants"]}]
    schema["properties"]["format"]["maximum"] = FORMAT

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
