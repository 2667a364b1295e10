"""What the manual names exists, and each of its commands has a test. Those tests are in pages/."""

import re

import pytest
from typer.main import get_command

from enclavelab.cli.app import build_app
from manual import DOCS, MANUAL, PAGES, README, anchors, code_spans, fences, links
from support import ROOT

APP = get_command(build_app())
PACKAGE = ROOT / "src/enclavelab"
FLAG = re.compile(r"(?<![\w-])--[a-z][\w-]*")
by_name = pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.stem)


def test_every_link_and_anchor_resolves():
    broken = []
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        for link in links(page):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(ROOT)}: {link}")
    assert not broken


def test_the_pages_that_the_source_names_exist():
    broken = []
    for folder in ("src", "crates", "validation", "benchmarks", "reference", "examples", "ports"):
        for path in (ROOT / folder).rglob("*"):
            if path.suffix in (".py", ".rs", ".j2", ".c"):  # Data cites other projects' docs.
                named = re.findall(r"(?<![\w/])docs/([\w/-]+\.md)(?:#([\w-]+))?", path.read_text())
                broken += [
                    f"{path.relative_to(ROOT)}: {page} {anchor}"
                    for page, anchor in named
                    if not (DOCS / page).exists() or anchor not in {"", *anchors(DOCS / page)}
                ]
    assert not broken


def test_the_readme_lists_every_page():
    assert set(MANUAL) - {ROOT / link for link in links(README)} == {README}


def test_every_command_is_shown_in_use():
    code = "".join(text for page in MANUAL for _, text in fences(page))
    assert set(APP.commands) <= set(re.findall(r"enclavelab (\w+)", code))


@by_name
def test_a_page_with_commands_has_a_test(page):
    has_commands = any(language != "text" for language, _ in fences(page))
    assert (ROOT / f"tests/pages/test_{page.stem.lower()}.py").exists() == has_commands


@by_name
def test_a_command_in_a_sentence_has_the_flags_that_it_is_given(page):
    for span in code_spans(page):
        name, _, rest = span.removeprefix("enclavelab ").partition(" ")
        if name in APP.commands:
            options = APP.commands[name].params
            real = {"--help", *(flag for o in options for flag in (*o.opts, *o.secondary_opts))}
            assert set(FLAG.findall(rest)) <= real, span


@pytest.mark.parametrize("name", ["contributing.md", "reference/papers.md"])
def test_the_code_is_where_a_page_says(name):
    paths = [span for span in code_spans(DOCS / name) if re.fullmatch(r"[a-z][a-z_./-]*", span)]
    paths = [path for path in paths if "/" in path]
    assert paths
    assert not [p for p in paths if not ((ROOT / p).exists() or (PACKAGE / p).exists())]


def test_imports_point_down_the_documented_layers():
    section = (DOCS / "contributing.md").read_text().split("## Python")[1].split("\n## ")[0]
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
