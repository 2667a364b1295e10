"""`enclavelab schema`."""

from typing import Annotated

from typer import Argument


def schema(
    name: Annotated[
        str | None,
        Argument(
            metavar="[SCHEMA]",
            help="job, platform, or a kind of result. Without it, list the schemas' files.",
        ),
    ] = None,
) -> None:
    """Print the JSON Schema of a job file, a platform file or a result."""
    from enclavelab.report.schemas import schema_names, schema_path

    if name is None:
        print(*map(schema_path, schema_names()), sep="\n")
    else:
        print(schema_path(name).read_text(), end="")
