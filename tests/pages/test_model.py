"""docs/model.md, and the figures that it and the README take from the table of accuracy."""

import re

import pytest

from enclavelab.platforms import load_platform, platform_names
from manual import DOCS, README
from validation import page

MODEL = DOCS / "model.md"
SLOWED = "Not fitted, and slowed by 1.2x or more"


def rows(text):
    lines = (line for line in text.splitlines() if line.startswith("| "))
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def summary(technology, name):
    """The number of cases, their median error, and how many the range holds."""
    table = page.present_figures().split(f"| Cases of {technology} |")[1]
    _, number, error, held, _ = next(row for row in rows(table) if row[0] == name)
    return [number, error, held.split()[0]]


def test_the_page_can_be_followed(run_page):
    printed = run_page("model")
    assert "native" in printed
    assert "emulated" in printed


@pytest.mark.parametrize("technology", ["SGX", "TDX and SEV-SNP"])
def test_the_headline_figures_are_those_of_the_table(technology):
    stated = rows(MODEL.read_text())
    assert [f"{technology}, all", *summary(technology, "Not fitted")] in stated
    assert [f"{technology}, slowed by 1.2x or more", *summary(technology, SLOWED)] in stated


def test_the_readme_gives_those_figures_and_no_others():
    section = README.read_text().split("## Accuracy")[1].split("\n## ")[0]
    about_cases = "".join(part for part in section.split("\n\n") if "papers" not in part)
    stated = set(re.findall(r"(?<![\w.])\d\d+(?![\w%]|\.\d)|\d+%", about_cases))
    groups = [
        summary(technology, name)
        for technology in ("SGX", "TDX and SEV-SNP")
        for name in ("Not fitted", SLOWED)
    ]
    assert {error for _, error, _ in groups} <= stated
    assert stated <= {figure for group in groups for figure in group}


def test_the_poor_cases_are_quoted_as_the_table_has_them():
    cases = {row[0].strip("`"): row for row in rows(page.present_figures())}
    text = " ".join(MODEL.read_text().split())

    def figures(case):
        _, published, predicted, emulated, *_ = cases[case]
        return float(published), float(predicted.split()[0]), emulated

    published, predicted, _ = figures("tdx-npb-ua-t32-passive")
    assert f"published at {published:.0f}x, and predicted at {predicted:.1f}x" in text
    published, predicted, _ = figures("teebench-CHT-cache-exceed")
    assert f"published at {published:.0f}x, and predicted at {predicted:.0f}x" in text
    _, predicted, emulated = figures("tdx-sqlite-read")
    assert f"predicted at {predicted}x" in text
    assert f"{emulated}x" in text


def test_the_fitted_constants_are_those_of_the_platforms():
    section = MODEL.read_text().split("## Fitted constants")[1].split("\n## ")[0]
    stated = {
        (platform, constant)
        for constants, platforms, _ in rows(section)
        for constant in re.findall(r"`(.+?)`", constants)
        for platform in re.findall(r"`(.+?)`", platforms)
    }
    assert stated == {
        (platform, name)
        for platform in platform_names()
        for name, constant in load_platform(platform).constants.items()
        if constant.origin == "fitted"
    }
