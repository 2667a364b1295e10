"""Documents as one HTML page, which needs no other file and may load none.

The conclusion comes first, and each figure has its basis beside it. The Content-Security-Policy
allows no request, and no script but the page's own. Charts are drawn here as well, so that they
show in print and without JavaScript.
"""

from base64 import b64encode
from collections.abc import Sequence
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from enclavelab import __version__
from enclavelab.core.text import printable
from enclavelab.core.units import counted
from enclavelab.report import vega
from enclavelab.report.charts import Chart, FlameGraph
from enclavelab.report.tables import Table
from enclavelab.report.text import text_columns
from enclavelab.report.view import BASES
from enclavelab.report.views import full_view_of
from enclavelab.results import Document

MOST_ROWS = 500


def page(documents: Sequence[Document], title: str | None = None) -> str:
    views = [full_view_of(document) for document in documents]
    shown = {part.basis for view in views for part in (*view.figures, *view.blocks)}
    style = _asset("page.css")
    has_charts = any(isinstance(block, Chart) for view in views for block in view.blocks)
    scripts = [vega.library(), _asset("page.js") + _asset("flame.js")] if has_charts else []
    return (
        _environment()
        .get_template("page.html")
        .render(
            title=title,
            sections=list(zip(documents, views, strict=True)),
            bases={name: text for name, text in BASES.items() if any(name in s for s in shown)},
            kinds={document.kind for document in documents},
            policy=_policy(style, scripts),
            style=Markup(style),
            scripts=[Markup(script) for script in scripts],
            release=__version__,
            most_rows=MOST_ROWS,
        )
    )


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__, "template"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.tests |= {
        "chart": lambda block: isinstance(block, Chart),
        "flame": lambda block: isinstance(block, FlameGraph),
        "table": lambda block: isinstance(block, Table),
    }
    environment.filters |= {
        "counted": counted,
        "filled_columns": lambda table: [each for each in text_columns(table) if any(each[2])],
        "specification": vega.specification,
        "picture": lambda spec: Markup(_base64(vega.svg(spec).encode())),
    }
    return environment


def _visible(value: object) -> object:
    """Text with its control characters spelled out, line ends aside."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return "\n".join(map(printable, value.split("\n")))
    return value


def _policy(style: str, scripts: Sequence[str]) -> str:
    """A Content-Security-Policy that lets only these very scripts run, and nothing be fetched."""
    allowed = " ".join(map(_source, scripts)) or "'none'"
    return (
        f"default-src 'none'; script-src {allowed}; style-src {_source(style)}; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )


def _source(text: str) -> str:
    return f"'sha256-{_base64(sha256(text.encode()).digest())}'"


def _base64(data: bytes) -> str:
    return b64encode(data).decode()


def _asset(name: str) -> str:
    return (files(__package__) / "template" / name).read_text(encoding="utf-8")
