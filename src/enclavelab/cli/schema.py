"""`enclavelab schema`."""

from enclavelab.cli.declaring import Question, answers, argument


@answers(Question.OTHER, rank=3)
def schema(
    name: str | None = argument(
        "[SCHEMA]", "job, platform, or a kind of result. Without it, list them."
    ),
) -> None:
    """Print the JSON Schema of a job file, platform file or result."""
    from enclavelab.report.schemas import schema_names, schema_text

    print("\n".join(schema_names()) if name is None else schema_text(name))
