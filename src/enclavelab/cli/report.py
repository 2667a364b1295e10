"""`enclavelab report`."""

import sys
from pathlib import Path

from enclavelab.cli import options
from enclavelab.cli.declaring import Question, answers, argument, option
from enclavelab.core.errors import BadInput


@answers(Question.OTHER)
def report(
    results: list[str] = argument(
        "RESULT.json...", "Files that --json wrote, of any kinds.", default=...
    ),
    output: str | None = option(
        "--output -o --html FILE",
        "The page; '-' is standard output. Default: report.html, unless exporting.",
    ),
    title: str | None = option("--title TEXT", "The page's heading."),
    export: str | None = option("--export DIR", "Write each chart and table as a file of its own."),
    format_: list[str] | None = option(
        "--format NAME",
        "What to export: svg, png or pdf for charts, csv or md for tables. Repeatable. "
        "Default: all.",
    ),
) -> None:
    """Turn results into one offline page, or into charts and tables.

    The page is one file of 1 to 2 MB, and makes no request. It leaves out a chart that has nothing
    to show, and a table's rows after the first 500, which an export keeps. The first page takes a
    few seconds more, to put the chart library in the cache.

    An exported file is named for its chart or table, and replaces any file of that name. Each chart
    and Markdown table says what was run and where its figures come from. A PNG has twice the page's
    resolution. A CSV file has unrounded numbers, and an apostrophe before any text that a
    spreadsheet would run. summary.md has the conclusion and the findings.
    """
    from enclavelab.core.text import printable
    from enclavelab.core.units import counted
    from enclavelab.report import export_report, write_report
    from enclavelab.report.reporting import FORMATS

    if export is None:
        if format_:
            raise BadInput("--format chooses what to export.", "Add --export DIR.")
        output = "report.html" if output is None else output
    if output and (suffix := Path(output).suffix[1:].lower()) in (*FORMATS, "json"):
        raise BadInput(
            f"The page is HTML, and {output} is named as a .{suffix} file.",
            "Name it .html. For other formats, use --export DIR.",
        )
    if export is not None:
        formats = [name.lower() for name in options.listed(format_ or FORMATS)]
        files = export_report(results, export, formats=formats)
        print(f"Wrote {counted(len(files), 'file')} in {printable(export)}", file=sys.stderr)
    if output is not None:
        write_report(results, output, title=title)
        if output != "-":
            print(f"Wrote {printable(output)}", file=sys.stderr)
