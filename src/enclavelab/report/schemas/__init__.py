"""JSON Schemas of job files, platform files and results. `make schemas` writes the files."""

from pathlib import Path

from enclavelab.core.errors import BadInput, suggest

FOLDER = Path(__file__).parent


def schema_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.json"))


def schema_path(name: str) -> Path:
    """The file for 'job', 'platform' or a kind of result."""
    if name not in schema_names():
        raise BadInput(f"There is no schema '{name}'.", suggest(name, schema_names()))
    return FOLDER / f"{name}.json"
