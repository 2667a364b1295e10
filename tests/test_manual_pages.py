"""What the manual names exists, and what exists is in the manual."""

import re

import pytest
from typer.main import get_command

from enclavelab.cli.app import build_app
from enclavelab.report.schemas import schema_names
from manual import DOCS, PAGES, README, anchors, code_spans, links
from support import ROOT

APP = get_command(build_app())
PACKAGE = ROOT / "src/enclavelab"
FLAG = re.compile(r"(?<![\w-])--?[A-Za-z][\w-]*")


def test_every_link_and_anchor_resolves():
    broken = []
    for page in PAGES:
        for link in links(page):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(ROOT)}: {link}")
    assert not broken


def test_the_readme_lists_every_page():
    assert set(PAGES) - {ROOT / link for link in links(README)} == {README}


def undocumented(command, pages):
    written = {flag for page in pages for flag in FLAG.findall(page.read_text())}
    shown = [p.opts for p in command.params if p.param_type_name == "option" and not p.hidden]
    return [names for names in shown if written.isdisjoint(names)]


@pytest.mark.parametrize("name", APP.commands)
def test_a_command_has_a_page_with_all_its_flags(name):
    page = DOCS / f"{name}.md"
    shared = [DOCS / "options.md"] if "options.md" in links(page) else []
    assert not undocumented(APP.commands[name], [page, *shared])


def test_the_shared_options_are_the_real_ones():
    page = DOCS / "options.md"
    assert not undocumented(APP, [page])
    real = {o for c in (APP, *APP.commands.values()) for p in c.params for o in p.opts}
    assert set(FLAG.findall(page.read_text())) - real == {"--help"}


def test_every_schema_is_listed():
    assert set(schema_names()) <= set(code_spans(DOCS / "schema.md"))


@pytest.mark.parametrize("name", ["architecture.md", "papers.md"])
def test_the_code_is_where_a_page_says(name):
    paths = [span for span in code_spans(DOCS / name) if re.fullmatch(r"[a-z][a-z_./-]*", span)]
    paths = [path for path in paths if "/" in path]
    assert paths
    assert not [p for p in paths if not ((ROOT / p).exists() or (PACKAGE / p).exists())]


def test_imports_point_down_the_documented_layers():
    section = (DOCS / "architecture.md").read_text().split("## Python")[1].split("\n## ")[0]
    rows = [line.split("|")[2] for line in section.splitlines() if line.startswith("|")]
    depth = {name: at for at, row in enumerate(rows) for name in re.findall(r"`(\w+)`", row)}
    assert set(depth) == {path.parent.name for path in PACKAGE.glob("*/__init__.py")}
    upwards = [
        f"{path.relative_to(PACKAGE)} imports {used}"
        for name in depth
        for path in (PACKAGE / name).rglob("*.py")
        for used in re.findall(r"from enclavelab(?:\.| import )(\w+)", path.read_text())
        if depth.get(used, depth[name]) < depth[name]
        if path not in (PACKAGE / "tuning/paper.py", PACKAGE / "tuning/sgxtuner.py")  # public names
    ]
    assert not upwards
