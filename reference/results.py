"""results.md, from the models of the result documents."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from inspect import getdoc
from typing import Any

from enclavelab import _native
from enclavelab.results.document import Document
from enclavelab.results.storage import KINDS
from enclavelab.results.verdict import Judged
from reference.models import Model, models_in, type_words
from reference.page import Page, anchor, code, contents, link, prose
from reference.sources import attribute, own_attributes, own_docstring

_BASES: dict[Model, str] = {Document: "Keys of every result", Judged: "Keys of a verdict"}


def page() -> Page:
    page = Page("results.md", "Results", "Every key of the JSON that `--json` writes.")
    page.text(
        "Times are in seconds and sizes in bytes, unless a key says otherwise. A *share* is from "
        "0 to 1, a *flag* is `true` or `false`, and a *map* is an object whose keys are names. The "
        "key `enclave` means the protected side, also in a confidential VM. "
        "`enclavelab schema KIND` prints the JSON Schema of a kind."
    )
    page.text(contents([*_BASES.values(), *KINDS, "Shared types", "Causes"]))
    users = Counter(part for model in KINDS.values() for part in set(_reached(model)))
    for model in _BASES:
        _model(page, model, 2)
    for model in KINDS.values():
        _model(page, model, 2)
        for part in dict.fromkeys(_reached(model)):
            if users[part] == 1:
                _model(page, part, 3)
    page.heading("Shared types")
    for part in sorted((part for part in users if users[part] > 1), key=title_of):
        _model(page, part, 3)
    page.heading("Causes")
    page.text("These are the keys of a map that gives added CPU time by cause.")
    rows = ([code(name), page.describe(name, label)] for name, label in _native.cause_labels())
    page.table(["Cause", "The time goes on"], rows)
    return page


@cache
def titles() -> dict[Model, str]:
    """A name that two types have, or a type and a kind, is followed by the type's module."""
    parts = dict.fromkeys(part for model in KINDS.values() for part in _reached(model))
    taken = Counter([*KINDS, *(part.__name__.lower() for part in parts)])
    named = {
        part: part.__name__
        + f" ({part.__module__.rpartition('.')[2]})" * (taken[part.__name__.lower()] > 1)
        for part in parts
    }
    return named | _BASES | {model: kind for kind, model in KINDS.items()}


def title_of(model: Model) -> str:
    return titles()[model]


def _model(page: Page, model: Model, level: int) -> None:
    title, base = title_of(model), _base(model)
    page.heading(title, level)
    about = prose(own_docstring(model))
    if base:
        name = link(_BASES[base].lower(), anchor(_BASES[base])) if base in _BASES else _linked(base)
        about += f" It also has the {name if base in _BASES else f'keys of {name}'}."
    page.text(about)
    rows = []
    for name, hint in _own_keys(model).items():
        computed = name in model.model_computed_fields
        words = getdoc(getattr(model, name)) if computed else attribute(model, name).words
        words = page.describe(f"{title}.{name}", words)
        rows.append([code(name), type_words(hint, _linked), words])
    page.table(["Key", "Type", "Meaning"], rows)


def _own_keys(model: Model) -> dict[str, Any]:
    """Without the `kind` of a document, which is its heading."""
    own = own_attributes(model).keys() - ({"kind"} if model in KINDS.values() else set())
    fields = {name: field.annotation for name, field in model.model_fields.items() if name in own}
    computed = (name for name in model.model_computed_fields if name in vars(model))
    return fields | {name: vars(model)[name].fget.__annotations__["return"] for name in computed}


def _base(model: Model) -> Model | None:
    bases = (each for base in model.__bases__ for each in models_in(base))
    return next((base for base in bases if base.model_fields), None)


def _reached(model: Model) -> Iterator[Model]:
    """The types within it, but not those within another document that it holds."""
    parts = [part for field in model.model_fields.values() for part in models_in(field.annotation)]
    for part in [*filter(None, [_base(model)]), *parts]:
        if not issubclass(part, Document):
            yield part
            yield from _reached(part)


def _linked(model: Model) -> str:
    return link(title_of(model).partition(" ")[0], anchor(title_of(model)))
