"""How a Pydantic model is put as a JSON Schema."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from enclavelab.core.units import any_case

_TRUTHS = ("0", "1", "f", "false", "n", "no", "off", "on", "t", "true", "y", "yes")


class Json(GenerateJsonSchema):
    """For a file that enclavelab writes."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class Toml(Json):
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
