"""A job's secrets, and a study's document without them."""

from collections.abc import Mapping
from typing import Any

from enclavelab.core.errors import BadInput
from enclavelab.core.secrets import redact_command, redact_prose, secrets_among
from enclavelab.jobs import Job
from enclavelab.jobs.fields import Value, as_text
from enclavelab.results.study import Study
from enclavelab.tuning.space import Space


def job_secrets(job: Job, *options: Mapping[str, Value]) -> frozenset[str]:
    """Its own, and those among keys or defines."""
    texts = ({name: as_text(value) for name, value in each.items()} for each in options)
    return frozenset(job.secrets().union(*map(secrets_among, texts)))


def refuse_secret_values(space: Space) -> None:
    """A result could not say which of them won."""
    for each in space.dimensions:
        texts = [f"{each.name}={value}" for value in each.values if isinstance(value, str)]
        if len({redact_command([text])[0] for text in texts}) < len(texts):
            raise BadInput(
                f"The values of '{each.name}' differ only in a secret, which no study may hold.",
                "Give it one value, or another name if it is no secret.",
            )


def shareable(study: Study, known: frozenset[str]) -> Study:
    """Made anew, which masks what was added to it, and with no `known` secret in an error."""

    def cleaned(value: Any, name: str = "") -> Any:
        if isinstance(value, dict):
            return {key: cleaned(each, key) for key, each in value.items()}
        if isinstance(value, list):
            return [cleaned(each) for each in value]
        return redact_prose(value, known) if name == "error" and isinstance(value, str) else value

    return Study(**cleaned(study.model_dump(exclude={"settings"})), settings=study.settings)
