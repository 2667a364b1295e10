"""tuning.md, from the strategies and the ready spaces."""

from pathlib import Path

from enclavelab.jobs.fields import as_text
from enclavelab.jobs.parameters import Parameter
from enclavelab.jobs.spaces import ready_spaces
from enclavelab.tuning.strategies.registry import strategy_class, strategy_names
from reference.page import Page, code, contents, prose
from reference.sources import PACKAGE, module_words, toml_header, toml_keys


def page() -> Page:
    page = Page(
        "tuning.md", "Tuning", "The search strategies, their options, and the ready spaces."
    )
    page.text("[Tune](../tune.md) shows how to use them.")
    page.heading("Strategies")
    page.text(
        "`--strategy` chooses one. Its options go in the job file's [`[tune]`](job-file.md#tune)."
    )
    page.text(contents(strategy_names()))
    for name in strategy_names():
        strategy = strategy_class(name)
        page.heading(name, 3)
        page.text(page.describe(name, module_words(strategy)))
        rows = (
            [code(option), page.describe(f"{name} {option}", words)]
            for option, words in strategy.OPTIONS.items()
        )
        page.table(["Option", "Meaning"], rows)
    page.heading("Ready spaces")
    page.text("`--space NAME` adds the parameters of one of these to a search.")
    page.text(contents(ready_spaces()))
    for path in sorted(PACKAGE.rglob("*.space.toml"), key=lambda path: path.name):
        _space(page, path)
    return page


def _space(page: Page, path: Path) -> None:
    name = path.name.removesuffix(".space.toml")
    space, lines = ready_spaces()[name], dict(toml_keys(path))
    page.heading(name, 3)
    aliases = f" It is also called {code(*space.aliases)}." * bool(space.aliases)
    page.text(f"{page.describe(f'space {name}', space.description)}.{aliases}")
    page.text(prose(toml_header(path)))
    rows = []
    for key, each in space.parameters.items():
        line, place = lines.get(f"parameters.{key}"), each.setting or each.key or each.env
        sets = code(place) if place not in (None, key) else ""
        note = prose(line.above) if line else ""
        rows.append([code(key), _values(each), code(as_text(each.value) or '""'), sets, note])
    page.table(["Parameter", "Values", "Default", "Sets", "Note"], rows)
    if space.constraints:
        page.text("A configuration is tried only if:")
        page.items(map(code, space.constraints))


def _values(parameter: Parameter) -> str:
    if parameter.choices:
        return code(*(as_text(each) or '""' for each in parameter.choices))
    if parameter.is_switch:
        sides = (" ".join(words or ()) for words in (parameter.true, parameter.false))
        return " or ".join(code(side) if side else "nothing" for side in sides)
    if parameter.min is None:
        return "fixed"
    steps = f", in steps of {parameter.step:,}" if parameter.step else ""
    return f"{parameter.min:,} to {parameter.max:,}{steps}" + ", on a log scale" * parameter.log
