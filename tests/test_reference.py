"""docs/reference/ is what the code declares today, and leaves nothing out."""

import ast
import json
import re
from functools import cache

import pytest
from markdown_it import MarkdownIt
from typer.main import get_command

from enclavelab.cli.app import build_app
from enclavelab.measure.backends.registry import backend_names
from enclavelab.platforms import load_platform, platform_names, specs
from enclavelab.platforms.catalog import FileKind
from enclavelab.predict.findings import finders
from enclavelab.report.schemas import schema_text
from enclavelab.results.storage import KINDS
from reference.findings import ENUMS
from reference.index import FOLDER, FROM_VALIDATION, all_pages
from reference.page import Page, prose
from reference.python import public_names
from reference.sources import CRATES, PACKAGE, ROOT, rust_items, toml_keys

MARKDOWN = MarkdownIt().enable(["table", "strikethrough"])


@cache
def pages():
    return {page.name: page for page in all_pages()}


def listed(name):
    """What the page has as a heading, or as code in the first cell of a row."""
    text = pages()[name].markdown
    cells = re.findall(r"^\| (`.*?) \|", text, re.MULTILINE)
    words = {word for cell in cells for word in re.findall(r"[\w.-]+", cell)}
    return words | set(re.findall(r"^#+ (\S+)$", text, re.MULTILINE))


def keys_in(schema):
    """The names of the properties of every object in a JSON Schema."""
    if isinstance(schema, dict):
        yield from schema.get("properties", ())
        schema = list(schema.values())
    for part in schema if isinstance(schema, list) else ():
        yield from keys_in(part)


def test_the_pages_are_not_stale():
    files = {path.name: path.read_text() for path in FOLDER.glob("*.md")}
    written = {name: page.markdown for name, page in pages().items()}
    names = (files.keys() | written.keys()) - FROM_VALIDATION.keys()
    stale = sorted(name for name in names if files.get(name) != written.get(name))
    assert not stale, "Run `make reference`, and commit docs/reference/."


def test_every_entry_has_a_description():
    missing = {name: page.missing for name, page in pages().items() if page.missing}
    assert not missing, "Describe each where it is declared, and run `make reference`."


def test_nothing_of_this_machine_is_in_them():
    for page in pages().values():
        assert str(ROOT) + "/" not in page.markdown
        assert not re.search(r" at 0x[0-9a-f]+|site-packages/\w", page.markdown)


def test_every_command_and_option_is_listed():
    commands = get_command(build_app()).commands
    shown = [each for command in commands.values() for each in command.params if not each.hidden]
    flags = {flag for each in shown for flag in each.opts if flag.startswith("-")}
    assert {*commands, *flags} <= listed("commands.md")


def test_a_shared_option_is_described_once():
    rows = re.findall(r"^\| `-.*", pages()["commands.md"].markdown, re.MULTILINE)
    assert len(rows) == len(set(rows))


def test_every_job_key_is_listed():
    assert set(keys_in(json.loads(schema_text("job")))) <= listed("job-file.md")


def test_every_setting_and_choice_is_listed():
    own = {name for name, spec in specs().items() if spec.group != "platform"}
    choices = {*specs()["runtime"].choices, *specs()["calling"].choices, *FileKind.__args__}
    assert {*own, *choices, *backend_names()} <= listed("settings.md")
    assert set(specs()["paging_policy"].choices) <= listed("simulator.md")


def test_every_constant_is_listed_and_the_fitted_ones_are_marked():
    assert set(keys_in(json.loads(schema_text("platform")))) <= listed("platforms.md")
    text = pages()["platforms.md"].markdown
    fitted = text.split("## Fitted constants")[1].split("\n## ")[0]
    for name in platform_names():
        for key, constant in load_platform(name).constants.items():
            assert " ".join(prose(constant.source).split()) in " ".join(text.split())
            assert all(f"`{key}`" in fitted and case in fitted for case in constant.fitted_to)


@pytest.mark.parametrize("kind", KINDS)
def test_every_result_key_is_listed(kind):
    schemas = (KINDS[kind].model_json_schema(mode=mode) for mode in ("validation", "serialization"))
    assert {kind, *keys_in(list(schemas))} <= listed("results.md")


def written_ids(tree):
    """Those that a finding is given as text, and so not through a declaration."""
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Name("Finding"), _, keywords):
                given = [each.value for each in keywords if each.arg == "id"]
            case ast.Call(ast.Attribute(_, "report" | "remark"), [first, *_]):
                given = [first]
            case _:
                continue
        yield from (each.value for each in given if isinstance(each, ast.Constant))


def test_every_finding_is_declared_and_every_declaration_is_used():
    sources = [path.read_text() for path in PACKAGE.rglob("*.py")]
    makers = (text for text in sources if re.search(r"Finding\(|\.re(port|mark)\(", text))
    written = {id for text in makers for id in written_ids(ast.parse(text))}
    predicted = {*finders(in_enclave=True), *finders(in_enclave=False)}
    assert written == predicted, "Declare the id, with its description, in a finding_ids.py."
    members = {f"{ids.__name__}.{id.name}": id for ids in ENUMS.values() for id in ids}
    assert set(re.findall(r"\b[A-Z]\w+Id\.[A-Z_]+\b", "".join(sources))) == members.keys()
    assert {*written, *members.values()} <= listed("findings.md")


def test_every_refusal_and_known_program_is_listed():
    folders = ("rules/src", "interposer/src/observers/trial")
    rust = "".join(path.read_text() for each in folders for path in (CRATES / each).rglob("*.rs"))
    ids = set(re.findall(r'\b(?:refuse|differs|note|stub|waives|applies)\(\s*"([a-z-]+)"', rust))
    ids |= set(re.findall(r'"([a-z]{3,}(?:-[a-z]+)+)"', rust))
    assert {"scm-rights", "proc-file"} <= ids
    known = {path.stem for path in PACKAGE.glob("runtimes/*/known/*.toml")}
    assert ids | known <= listed("findings.md")


def test_an_entry_without_words_is_missing():
    page = Page("a.md", "A", "")
    for entry, words in {"none": None, "blank": " ", "described": "It is."}.items():
        page.describe(entry, words)
    assert page.missing == ["none", "blank"]


@pytest.mark.parametrize(
    "text",
    [
        "p99 <b> 5ms | a*b*c ~~no~~ _x_ __y__ [a](b) &amp; C:\\* $a$",
        "x" * 99 + " - not a list " + "y" * 86 + " 1. nor this " + "z" * 90 + " # nor a heading",
    ],
)
def test_text_stays_text_in_a_paragraph_and_in_a_cell(text):
    page = Page("a.md", "A", prose(text))
    page.table(["Cell"], [[prose(text)]])
    inline = [token for token in MARKDOWN.parse(page.markdown) if token.type == "inline"]
    for token in inline[1], inline[3]:
        assert {part.type for part in token.children} <= {"text", "softbreak"}
        assert "".join(part.content or " " for part in token.children) == text


def test_comments_are_read_from_rust_and_toml(tmp_path):
    source = tmp_path / "source"
    source.write_text("    /// One\n    /// and two.\n    a: u32 = 1;\n    b: u32 = 2;\n")
    assert rust_items(source, r"(\w+): ") == {"a": "One and two.", "b": ""}
    source.write_text("# Header.\n\n[t]\n# Above.\na = 1   # after\nb = 2\n")
    assert dict(toml_keys(source)) == {"t.a": ("1", "Above.", "after"), "t.b": ("2", "", "")}


def test_every_module_that_has_a_public_alias_is_listed():
    aliases = {
        f"enclavelab.{path.stem}.{name}"
        for path in (ROOT / "src/enclavelab").glob("*.py")
        for name in re.findall(r'sys.modules\[f"{__name__}\.(.+?)"\]', path.read_text())
    }
    assert aliases
    assert aliases <= set(public_names())
