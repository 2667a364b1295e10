"""commands.md, from the declarations in `cli`."""

from collections import Counter
from collections.abc import Iterable
from inspect import getdoc

from enclavelab.cli.declaring import Command, Declared, all_commands
from enclavelab.cli.helping import FIRST_OPTIONS, by_heading, by_question, usage
from enclavelab.core.errors import EXIT_STATUSES
from enclavelab.core.grouping import grouped
from reference.page import Page, anchor, code, link, prose

_OTHERS = "Other shared options"
Shared = dict[str, dict[tuple[str, str], Declared]]
"""By heading, the options that mean the same on several commands."""


def page() -> Page:
    page = Page("commands.md", "Commands", "Every command, its options, and its exit status.")
    page.text("`enclavelab COMMAND --help` prints the same words.")
    questions = by_question(all_commands().values())
    commands = [command for group in questions.values() for command in group]
    shared = _shared(commands)
    page.table(
        ["Question", "Commands"],
        ([question, ", ".join(map(_linked, group))] for question, group in questions.items()),
    )
    for command in commands:
        _command(page, command, shared)
    page.heading("Shared options")
    for heading, options in shared.items():
        page.heading(heading, 3)
        _options(page, "shared", options.values())
    page.heading("Without a command", 3)
    rows = ([code(flag), page.describe(flag, words)] for flag, words in FIRST_OPTIONS.items())
    page.table(["Option", "Meaning"], rows)
    page.text(
        "To load completion without changing a file, have your shell evaluate the output of "
        "`_ENCLAVELAB_COMPLETE=source_bash enclavelab`. The other shells take `source_zsh`, after "
        "`compinit`, and `source_fish`."
    )
    page.heading("Exit status")
    page.table(["Status", "Meaning"], ([str(n), prose(w)] for n, w in EXIT_STATUSES.items()))
    return page


def _command(page: Page, command: Command, shared: Shared) -> None:
    name, taken = command.__name__, {_key(each): each for each in _listed(command)}
    page.heading(name)
    page.code(usage(command), "text")
    page.text(page.describe(name, getdoc(command)))
    everyones = {key for options in shared.values() for key in options}
    _options(page, name, [each for key, each in taken.items() if key not in everyones])
    replaced = {_name(each) for each in taken.values()}
    items = []
    for heading, options in shared.items():
        has = [_name(each) for key, each in options.items() if key in taken]
        lacks = [_name(each) for each in options.values() if _name(each) not in replaced]
        which = f"all but {code(*lacks)}" if lacks else "all"
        if has:
            few = heading == _OTHERS or len(has) <= max(len(lacks), 2)
            items.append(f"{link(heading, anchor(heading))}: {code(*has) if few else which}")
    if items:
        page.text("It takes these shared options:")
        page.items(items)


def _options(page: Page, owner: str, options: Iterable[Declared]) -> None:
    rows = []
    for each in options:
        page.describe(f"{owner} {each.term}", each.text)
        rows.append([code(each.term), prose(each.meaning)])
    page.table(["Option", "Meaning"], rows)


def _shared(commands: list[Command]) -> Shared:
    uses = grouped((each for command in commands for each in _listed(command)), _key)
    shared: Shared = {}
    for key, same in uses.items():
        if len(same) > 1 and (same[0].flags or same[0].heading):
            heading = Counter(each.heading for each in same).most_common(1)[0][0]
            shared.setdefault(heading or _OTHERS, {})[key] = same[0]
    return dict(sorted(shared.items(), key=lambda pair: pair[0] == _OTHERS))


def _listed(command: Command) -> list[Declared]:
    return [each for group in by_heading(command).values() for each in group]


def _key(declared: Declared) -> tuple[str, str]:
    return declared.term, declared.meaning


def _name(declared: Declared) -> str:
    return declared.flags[0] if declared.flags else declared.term


def _linked(command: Command) -> str:
    return link(code(command.__name__), anchor(command.__name__))
