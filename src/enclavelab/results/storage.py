"""Reading and writing result documents.

A file that one release wrote opens whole in every later one. So a new field always has a default,
and a change that an earlier release would misread raises the format. Fields that a release does not
know are passed over in results and profiles. In job and platform files they are refused, since
there they are more often typing mistakes.
"""

import json
import sys
from pathlib import Path
from typing import Any

from enclavelab.core.errors import BadInput
from enclavelab.core.files import write_text
from enclavelab.core.secret_rules import MASK
from enclavelab.core.validation import check_format, release_to_get, validate
from enclavelab.results.advice import Advice
from enclavelab.results.calibration import Calibration
from enclavelab.results.check import Check
from enclavelab.results.configuration import Configuration
from enclavelab.results.contest import Contest
from enclavelab.results.diagnosis import Diagnosis
from enclavelab.results.difference import Difference
from enclavelab.results.document import FORMAT, Document
from enclavelab.results.measurement import Measurement
from enclavelab.results.prediction import Prediction
from enclavelab.results.redaction import redacted
from enclavelab.results.review import Review
from enclavelab.results.simulation import Simulation
from enclavelab.results.study import Study

_MODELS: list[type[Document]] = [
    *(Prediction, Measurement, Advice, Difference, Review, Calibration),
    *(Configuration, Diagnosis, Study, Contest, Simulation, Check),
]
KINDS = {str(model.model_fields["kind"].default): model for model in _MODELS}
_WRITE_ONE = "Give a file that was written by --json."


def write_result(document: Document, destination: Path | str) -> None:
    """Write JSON to a file, whole or not at all. The text '-' is standard output."""
    # A copy with changes was not validated, and so not masked.
    # Python's encoder escapes what is not ASCII, so that no name can upset a terminal or a codec.
    text = json.dumps(redacted(type(document), document.model_dump()), indent=2) + "\n"
    if destination == "-":
        sys.stdout.write(text)
    else:
        write_text(destination, text)


def read_result(path: Path | str) -> Document:
    """The document in a JSON file, as the class for its kind."""
    try:
        data = json.loads(Path(path).read_bytes(), object_hook=_with_lost_mounts)
    except OSError as error:
        reason = (error.strerror or str(error)).lower()
        raise BadInput(f"Cannot read {path}: {reason}.", "Check the path.") from error
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path} is not JSON, or is cut short.", _WRITE_ONE) from error
    if not (isinstance(data, dict) and isinstance(data.get("format"), int) and "kind" in data):
        raise BadInput(f"{path} is not an enclavelab result.", _WRITE_ONE)
    check_format(path, data, FORMAT)
    model = KINDS.get(str(data["kind"]))
    if model is None:
        raise BadInput(
            f"{path} is a {data['kind']!r:.60}, which this release cannot read.",
            release_to_get(data.get("release")),
        )
    try:
        return validate(model, data, path)
    except RecursionError as error:
        raise BadInput(f"{path} is nested too deeply.", _WRITE_ONE) from error


def _with_lost_mounts(table: dict[str, Any]) -> dict[str, Any]:
    """Some stored settings have a mask for the kind of a mount whose path is named like a secret.

    The rest of the file need not show which kind it was, so none is guessed.
    """
    if isinstance(mounts := table.get("mounts"), dict):
        table["mounts"] = {path: "unknown" if k == MASK else k for path, k in mounts.items()}
    return table
