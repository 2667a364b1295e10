"""`enclavelab schema`."""

from enclavelab.cli.declaring import Question, answers, argument


@answers(Question.OTHER, rank=3)
def schema(
    name: str | None = argument(
        "[SCHEMA]", "job, platform, or a kind of result. Without it, list them."
    ),
) -> None:
    """Print the JSON Schema of a job file, platform file or result.

    An editor that uses Taplo checks and completes a TOML file whose first line is '#:schema
    ./job.schema.json'. A schema checks keys, types and units, but nothing that takes arithmetic or
    other files. A result may have keys that its schema does not list, since later releases add
    some.
    """
    from enclavelab.report.schemas import schema_names, schema_text

    print("\n".join(schema_names()) if name is None else schema_text(name))
