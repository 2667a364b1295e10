"""What `bench` says when only part of a paper was run."""

import pytest

from enclavelab.platforms import resolve_settings
from enclavelab.report.terminal import screen
from enclavelab.report.views import view_of
from enclavelab.research.suite.running import bench


@pytest.fixture(scope="module")
def narrowed(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        return bench(["sse/database"], paper="sse", quick=True)


def shown(result, results, **more):
    view = view_of(result.model_copy(update={"results": results, **more}))
    return " ".join(" ".join(line.plain for line in screen(view)).split())


def test_quick_is_blamed_only_for_what_it_left_out(narrowed):
    notes = {figure.id: figure.note for figure in narrowed.paper.figures}
    assert "only part of the paper" in notes["slowdown.server"]
    assert "(--quick)" in notes["slowdown.database"]


def test_what_is_missing_is_named(narrowed):
    assert "Not drawn: Figure 7; Figure 8. sse/interactivity was not run." in narrowed.paper.notes
    assert "its throughput falls (exitless-falls)" in " ".join(narrowed.paper.untested)


def test_an_interrupted_run_has_no_empty_rows_and_ends_with_how_to_resume(narrowed):
    unrun = [each.model_copy(update={"samples": [], "findings": []}) for each in narrowed.results]
    text = shown(narrowed, unrun, interrupted=True, analysis=None)
    assert "workers=1" not in text
    assert text.endswith("Give the same command again to go on from here.")


def test_an_emulated_policy_that_no_driver_has_is_a_what_if(narrowed):
    settings = resolve_settings(platform="skylake", overrides=["paging_policy=prefetch"])
    changed = [each.model_copy(update={"settings": settings}) for each in narrowed.results]
    assert "No SGX driver pages by 'prefetch'" in shown(narrowed, changed)
    assert "No SGX driver" not in shown(narrowed, narrowed.results)
