"""A view as lines for an 80-column terminal."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from enclavelab.core.text import printable
from enclavelab.core.units import counted, format_count
from enclavelab.core.wrapping import wrap
from enclavelab.report.notes import Note, Notes
from enclavelab.report.tables import Cell, Table, Worded
from enclavelab.report.text import fit
from enclavelab.report.view import Short, Shown, View, is_empty

WIDTH, HEIGHT = 80, 24
_GAP = 2
# Of a table: the room for its labels at least and where there is plenty, a column's, and a bar's.
_TIGHT_LABEL, _LABEL, _COLUMN, _BAR = 16, 22, 12, 24
_COUNT = 8  # where a first column of counts ends
_ASCII = str.maketrans({"█": "#", "▌": ":", "µ": "u", "…": "~"})
_STYLES = {"": "bold", "answer": "bold magenta", "good": "bold green", "faint": "dim"}
_STYLES |= dict.fromkeys(("notice", "warning"), "bold yellow")
_STYLES |= dict.fromkeys(("risk", "error"), "bold red")


def show(shown: View | Sequence[Shown], verbose: bool = False) -> None:
    """Print to standard output, in colour if that is a terminal."""
    console = Console(highlight=False, soft_wrap=True)
    with console.capture() as capture:
        for line in screen(shown, verbose):
            console.print(line)
    text, encoding = capture.get(), sys.stdout.encoding or "ascii"
    if not encoding.lower().startswith("utf"):
        text = text.translate(_ASCII)
    sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))


def screen(shown: View | Sequence[Shown], verbose: bool = False) -> list[Text]:
    """With `verbose`, the notes, tables and columns that are marked as detail too."""
    if isinstance(shown, View) and shown.short and not verbose:
        whole = len(screen(shown, verbose=True))
        fitting = (
            s
            for s in shown.short
            if rows(_short(replace(s, asked_for=()), whole)) <= HEIGHT + s.spare_rows
        )
        return _short(next(fitting, shown.short[-1]), whole)
    subject = shown.subject.split("\n") if isinstance(shown, View) and shown.headed else []
    lines = [Text(fit(text, WIDTH).rstrip(), "" if n else "bold") for n, text in enumerate(subject)]
    if isinstance(shown, View) and shown.verdict:
        lines[:0] = [*_note(shown.verdict), *([Text()] if lines else [])]
    for block in shown.blocks if isinstance(shown, View) else shown:
        if (
            not isinstance(block, Notes | Table)
            or is_empty(block)
            or block.page_only
            or (block.detail and not verbose)
        ):
            continue
        if lines and not block.joined:
            lines.append(Text())
        if heading := block.heading or (block.title if block.detail else ""):
            lines += _note(Note(heading) if isinstance(heading, str) else heading)
        if isinstance(block, Table):
            lines += _table(block, verbose)
            continue
        for number, note in enumerate(block.items):
            lines += [Text()] if number and block.apart else []
            lines += _note(note, block.indent)
    for line in lines:
        line.rstrip()
    return lines


def rows(lines: Sequence[Text]) -> int:
    """How many they take on a terminal, which folds a long command."""
    return sum(max(-(-line.cell_len // WIDTH), 1) for line in lines)


def _short(short: Short, whole: int) -> list[Text]:
    """With a line that says what a verbose screen, which has `whole` lines, adds."""
    above, steps = screen([*short.blocks, *short.asked_for]), screen(short.steps)
    count = whole - len(above) - len(steps)
    text = f"--verbose adds {counted(count, 'line') if count > 0 else 'detail'}"
    more = _note(Note("More", f"{text}: {', '.join(short.more)}.", "faint")) if short.more else ()
    below = [*more, *steps]
    lines = [*above, *([Text()] if below else []), *below]
    return [line for line in lines if short.spaced or line.plain]


def _note(note: Note, indent: int = 10, margin: str = "") -> Iterator[Text]:
    """Its text hangs beside its label."""
    label = printable(f"{margin}{note.label} " if note.label else "").ljust(indent)
    wrapped = wrap(printable(note.text), WIDTH - indent, WIDTH - cell_len(label))
    lines = [Text(line, "dim" if note.tone == "faint" else "") for line in wrapped]
    first, *rest = [*lines, *(Text(printable(line), "cyan") for line in note.code)] or [Text()]
    yield Text.assemble((label, _STYLES[note.tone]), first)
    yield from (Text.assemble(" " * indent, line) for line in rest)
    for each in note.more:
        yield from _note(each, indent, "  ")


def _table(table: Table, verbose: bool) -> Iterator[Text]:
    """Columns that do not fit go on in a table below, beside the same labels."""
    columns = table.described()
    full = [row for row in table.rows if len(row) == len(columns)]
    apart = {each.role: n for n, each in enumerate(columns) if each.role in ("group", "below")}
    first, *others = (
        n
        for n, column in enumerate(columns)
        if column.role not in (*apart, "page", *([] if verbose else ["detail"]))
        and any(row[n] is not None for row in full)
    )
    margin = "" if table.flush else "  "
    labels = max(cell_len(margin + _words(row[first])) for row in full)
    labels = max(labels, cell_len(printable(columns[first].short)))
    counts = max(labels, _COUNT) - len(margin) if columns[first].role == "count" else 0
    widths = {
        n: _GAP + max(map(cell_len, [printable(columns[n].short), *(_words(r[n]) for r in full)]))
        for n in others
    }
    widths |= {n: _GAP + _BAR for n in others if columns[n].role == "bar"}

    def line(label: str, cells: Sequence[Cell | Worded], style: str = "") -> Iterator[Text]:
        if cell_len(printable(label)) > room and columns[first].role == "path" and not style:
            label = margin + fit(label.removeprefix(margin), room - len(margin), keep_end=True)
        elif cell_len(printable(label)) > room:
            for n, words in enumerate(wrap(printable(label), WIDTH - 4, WIDTH - len(margin))):
                yield Text(("    " if n else margin * label.startswith(margin)) + words, style)
            label = ""
        set_out = (_cell(cells[n], columns[n].role, widths[n]) for n in part)
        if (text := Text.assemble(fit(label, room), *set_out, style=style)).plain.strip():
            yield text

    for part in _parts(widths, WIDTH - min(labels, _TIGHT_LABEL)):
        room = _spread(widths, part, max(labels, _LABEL))
        if columns[first].role == "path":
            room = WIDTH - sum(widths[n] for n in part)
        groups = groupby(table.rows, lambda row: row[apart["group"]] if "group" in apart else None)
        for number, (group, members) in enumerate(groups):
            yield from [Text()] if number else ()
            yield from line(str(group or columns[first].short), [c.short for c in columns], "bold")
            for row in members:
                if len(row) < len(columns):
                    yield from _note(Note("", str(row[0])), 0)
                    continue
                yield from line(margin + _words(row[first]).rjust(counts), row)
                if "below" in apart and (text := row[apart["below"]]):
                    yield from _note(Note("", str(text)), 6)


def _parts(widths: dict[int, int], room: int) -> list[list[int]]:
    parts: list[list[int]] = [[]]
    for column, width in widths.items():
        if parts[-1] and sum(widths[n] for n in parts[-1]) + width > room:
            parts.append([])
        parts[-1].append(column)
    return parts


def _spread(widths: dict[int, int], part: list[int], labels: int) -> int:
    """Widen the narrow columns as far as the labels allow, and return the labels' room."""
    for least in range(_COLUMN, -1, -1):
        if sum(max(widths[n], least) for n in part) + labels <= WIDTH:
            widths |= {n: max(widths[n], least) for n in part}
            break
    return max(min(labels, WIDTH - sum(widths[n] for n in part)), _GAP + 1)


def _words(cell: Cell | Worded) -> str:
    if isinstance(cell, int | float):
        return format_count(cell)
    return "-" if cell is None else printable(cell.text if isinstance(cell, Worded) else cell)


def _cell(cell: Cell | Worded, role: str, width: int) -> Text:
    if role == "bar" and isinstance(cell, int | float):
        whole, half = divmod(round(min(max(cell, 0), 1) * _BAR * 2), 2)
        return Text((" " * _GAP + "█" * whole + "▌" * half).ljust(width), "magenta")
    text = _words(cell)
    if role == "words":
        return Text(fit(" " * _GAP + text, width))
    return Text(" " * (width - cell_len(text)) + text)
