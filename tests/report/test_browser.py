"""Pages in real Chromium, with the network off."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager

import pytest
from playwright.sync_api import Page, expect, sync_playwright

from enclavelab.check import check
from enclavelab.core.text import printable
from enclavelab.report import write_report
from enclavelab.report.charts import Chart
from enclavelab.report.views import full_view_of
from enclavelab.results import read_result
from enclavelab.results.storage import KINDS
from stack_results import AWKWARD, SCRIPT, with_stacks
from support import RELEASED, need
from views import with_misses

RESULTS = sorted(RELEASED.glob("*.json"))
HOSTILE = "=cmd|</script><img src=x onerror=alert(1)><!--{{7*7}}\"'\\"
PATIENCE = 120_000
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def opened():
    """Opens a file, and fails on anything in the console and on any request but for that file."""
    path = need("chromium", "chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_QUIET)

        @contextmanager
        def open_page(file, width=1000, **options) -> Iterator[Page]:
            viewport = {"width": width, "height": 800}
            with browser.new_context(offline=True, viewport=viewport, **options) as context:
                page, said, asked = context.new_page(), [], []
                page.set_default_timeout(PATIENCE)
                page.on("console", lambda message: said.append(message.text))
                page.on("pageerror", lambda error: said.append(error.message))
                page.on("request", lambda request: asked.append(request.url))
                page.goto(file.as_uri())
                yield page
                assert not said, said
                assert [url for url in asked if not url.startswith("data:")] == [file.as_uri()]

        yield open_page
        browser.close()


@pytest.fixture(scope="module")
def prediction(tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "prediction.html"
    write_report(with_misses(), path)
    return path


def wait_for_charts(page: Page) -> None:
    expect(page.locator(".chart:not(.drawn)")).to_have_count(0, timeout=PATIENCE)


def tooltip_of(page: Page, mark: str) -> str:
    page.locator(mark).first.hover()
    return page.wait_for_selector("#vg-tooltip-element.visible").inner_text()


def hostile(value):
    """The document with all that a user names or types made hostile."""
    if isinstance(value, list):
        return [hostile(item) for item in value]
    if not isinstance(value, dict):
        return value
    changed = {key: hostile(item) for key, item in value.items()}
    for key in {"name", "message", "fix", "platform", "cpu_model"} & value.keys():
        if isinstance(value[key], str):
            changed[key] = f"{HOSTILE}{value[key]}\x1b\udcff"
    if isinstance(value.get("command"), list):
        changed["command"] = [*value["command"], HOSTILE]
    return changed


def test_every_chart_of_every_kind_is_drawn_and_fits_a_phone(opened, tmp_path):
    documents = [*(read_result(path) for path in RESULTS), check(RELEASED / "redis.profile")]
    assert {document.kind for document in documents} == set(KINDS)
    views = [full_view_of(document) for document in documents]
    charts = [block for view in views for block in view.blocks if isinstance(block, Chart)]
    write_report(documents, tmp_path / "all.html")

    with opened(tmp_path / "all.html", width=375) as page:
        wait_for_charts(page)
        marks = page.locator(".live").evaluate_all(
            "all => all.map(one => one.querySelectorAll('.role-mark > path').length)"
        )
        assert len(marks) == len(charts)
        assert [chart.title for chart, count in zip(charts, marks, strict=True) if not count] == []
        assert page.locator(".conclusion").all_text_contents() == [v.conclusion for v in views]
        assert page.locator(".figures > div:not(:has(.basis))").count() == 0
        assert page.locator("section:has(.chart, table):not(:has(.basis))").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_a_tooltip_gives_the_value_with_its_unit_and_charts_follow_the_window(opened, prediction):
    with opened(prediction) as page:
        wait_for_charts(page)
        tooltip = tooltip_of(page, ".live .role-mark > path")
        assert "leaving and re-entering the enclave" in tooltip
        seconds = read_result(RELEASED / "prediction.json").added_cpu_seconds["transitions"]
        assert f"Added CPU time (ms)\t{seconds * 1e3:.4g}" in tooltip
        expect(page.locator(".live text", has_text="EPC: ")).to_be_visible()

        page.set_viewport_size({"width": 400, "height": 800})
        narrow = page.locator(".live svg").first
        expect(narrow).to_have_attribute("width", re.compile(r"^3\d\d$"), timeout=PATIENCE)

        page.emulate_media(media="print")
        expect(page.locator(".chart img").first).to_be_visible()
        expect(page.locator(".live").first).to_be_hidden()


def test_without_javascript_the_charts_are_pictures(opened, prediction):
    with opened(prediction, java_script_enabled=False) as page:
        pictures = page.locator(".chart img").all()
        assert len(pictures) == 3
        assert all(picture.bounding_box()["width"] > 700 for picture in pictures)
        assert "predicted, not measured on SGX" in page.locator(".conclusion").inner_text()


def test_users_text_stays_text(opened, tmp_path):
    paths = [tmp_path / f"{kind}.json" for kind in ("advice", "prediction", "measurement")]
    for path in paths:
        path.write_text(json.dumps(hostile(json.loads((RELEASED / path.name).read_text()))))
    write_report(paths, tmp_path / "hostile.html", title=HOSTILE)

    with opened(tmp_path / "hostile.html") as page:
        wait_for_charts(page)
        assert page.locator("h1").inner_text() == HOSTILE
        assert page.title().startswith(HOSTILE)
        expect(page.locator("td", has_text=f"{HOSTILE}write\\x1b\\udcff")).to_have_count(1)
        assert HOSTILE in tooltip_of(page, "section:has-text('other platforms') .role-mark > path")
        assert page.locator("[onerror]").count() == 0
        assert page.locator("script[type=module]").count() == 2
        assert page.locator("img").evaluate_all("all => all.every(one => one.naturalWidth)")


def test_the_policy_stops_a_script_that_was_slipped_in(opened, prediction, tmp_path):
    slipped = "<script>document.title = 'ran'</script></main>"
    (tmp_path / "changed.html").write_text(prediction.read_text().replace("</main>", slipped))
    with (
        pytest.raises(AssertionError, match="Content Security Policy"),
        opened(tmp_path / "changed.html") as page,
    ):
        title = page.title()
    assert title != "ran"


def test_the_summary_of_several_results_keeps_their_warnings(opened, tmp_path):
    warned = read_result(RELEASED / "prediction.json").model_copy(update={"warnings": ["Beware"]})
    write_report([warned, RELEASED / "measurement.json"], tmp_path / "two.html")
    with opened(tmp_path / "two.html") as page:
        assert "Beware" in page.locator("nav li").first.inner_text()
        assert "their figures can differ" in page.locator("nav").inner_text()


def test_no_table_is_cut_off_on_a_desktop(opened, tmp_path):
    write_report(RESULTS, tmp_path / "all.html")
    with opened(tmp_path / "all.html", java_script_enabled=False) as page:
        cut = "all => all.filter(t => t.scrollWidth > t.clientWidth).map(t => t.ariaLabel)"
        assert page.locator(".table").evaluate_all(cut) == []


@pytest.fixture(scope="module")
def flame(tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "flame.html"
    write_report(with_stacks(), path)
    return path


def label(page: Page, name: str):
    return page.locator(".flame .names").get_by_text(name, exact=True)


def says(page: Page, part: str, text: str) -> None:
    expect(page.locator(f".flame .{part}")).to_contain_text(text, timeout=PATIENCE)


def widths(page: Page) -> dict[str, int]:
    """Of the first box of each name, as drawn, in hundredths of the graph's."""
    drawn = page.locator(".flame .boxes path").evaluate_all(
        "all => all.map(one => [one.__data__.datum.name, one.getBBox().width])"
    )
    return {name: round(100 * width / dict(drawn)["all"]) for name, width in reversed(drawn)}


def test_a_flame_graph_zooms_searches_and_filters(opened, flame):
    with opened(flame) as page:
        says(page, "about", "all: 100 ms, 100.0%")
        assert page.locator("section:has(.flame) .basis").inner_text() == "predicted"
        assert widths(page).items() >= {"main": 70, "save": 40, SCRIPT: 20}.items()

        label(page, SCRIPT).first.click(force=True)
        expect(label(page, "save")).to_have_count(0, timeout=PATIENCE)
        assert widths(page).items() >= {SCRIPT: 100, "[page access]": 75, "[read]": 25}.items()
        says(page, "about", "<script> (/src/page.c:7): 20 ms, 20.0%")
        page.get_by_role("button", name="Zoom out").click()
        expect(label(page, "save")).to_have_count(1, timeout=PATIENCE)

        search = page.get_by_label("Search")
        search.fill("<SCRIPT>")  # one of them calls the other, whose time counts once
        says(page, "matches", "2 matches: 20 ms, 20.0%")
        assert page.locator(".flame .underlines path").count() == 2
        search.fill("').*(")
        says(page, "matches", "No match")
        search.fill("onerror")
        search.press("Enter")
        says(page, "about", printable(AWKWARD))
        expect(label(page, printable(AWKWARD))).to_be_visible()

        search.fill("page.c")
        page.get_by_role("combobox", name="Cause").select_option(index=2)
        says(page, "matches", "1 match: 15 ms, 75.0% of the time added by")
        page.get_by_role("button", name="Zoom out").click()
        says(page, "about", "all: 20 ms")
        paging = {"main": 75, SCRIPT: 75, "[page access]": 75, "[no stack]": 25}
        assert widths(page) == {"all": 100, **paging}
        assert page.locator("[onerror]").count() == 0


def test_a_flame_graph_works_by_keyboard_and_on_a_phone(opened, flame):
    with opened(flame, width=375, has_touch=True) as page:
        wait_for_charts(page)
        page.get_by_label("Search").focus()
        for key in ("Tab", "Tab", "Tab", "ArrowDown", "ArrowDown", "ArrowRight", "Enter"):
            page.keyboard.press(key)
        expect(label(page, "save")).to_have_count(0, timeout=PATIENCE)
        says(page, "about", "<script> (/src/page.c:7)")
        page.keyboard.press("ArrowLeft")
        says(page, "about", "save (/src/app.c:14): 40 ms")
        assert widths(page)["save"] == 100
        page.keyboard.press("Escape")
        says(page, "about", "all: 100 ms")

        label(page, "main").tap(force=True)
        expect(label(page, "[no stack]")).to_have_count(0, timeout=PATIENCE)
        assert widths(page)["main"] == 100
        assert page.locator(".flame svg").bounding_box()["width"] < 375
        assert page.evaluate("document.documentElement.scrollWidth") == 375
