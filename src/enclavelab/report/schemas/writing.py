"""Making the schemas' files from the models that the readers use."""

import json

from pydantic.json_schema import JsonSchemaValue

from enclavelab.core.files import write_text
from enclavelab.report.schemas import FOLDER
from enclavelab.report.schemas.dialects import Json
from enclavelab.report.schemas.job import job_schema
from enclavelab.report.schemas.platform import platform_schema
from enclavelab.results import FORMAT, Document
from enclavelab.results.storage import KINDS


def schema_texts() -> dict[str, str]:
    """What each schema's file should hold."""
    schemas = {"job": job_schema(), "platform": platform_schema()}
    schemas |= {kind: _result_schema(model) for kind, model in KINDS.items()}
    return {
        name: json.dumps({"$schema": Json.schema_dialect} | schema, indent=2) + "\n"
        for name, schema in schemas.items()
    }


def _result_schema(model: type[Document]) -> JsonSchemaValue:
    """Unknown keys pass, as they do in the reader: a later release may add some."""
    schema = model.model_json_schema(schema_generator=Json)
    schema["required"] = ["format", "kind", *schema["required"]]
    schema["properties"]["format"]["maximum"] = FORMAT
    schema["properties"]["release"].pop("default")
    return schema


if __name__ == "__main__":
    for name, text in schema_texts().items():
        write_text(FOLDER / f"{name}.json", text)
