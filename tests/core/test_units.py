import pytest
from hypothesis import given
from hypothesis import strategies as st

from enclavelab.core.errors import BadInput, nearest, suggest
from enclavelab.core.units import (
    format_count,
    format_seconds,
    format_size,
    parse_duration,
    parse_size,
)


@given(st.integers(0, 10**9), st.integers(1, 4), st.sampled_from(["", "B", "iB"]), st.booleans())
def test_every_spelling_of_a_size_is_binary(number, power, ending, lower):
    text = f"{number}{' KMGT'[power]}{ending}"
    assert parse_size(text.lower() if lower else text) == number * 1024**power


@given(st.integers(0, 2**49))
def test_a_formatted_size_reads_back_within_rounding(size):
    assert parse_size(format_size(size).replace(",", "")) == pytest.approx(size, rel=0.005)


@pytest.mark.parametrize("text", ["", "M", "-1G", "1,5G", "12Q", "1e9", "nan", "92 M B"])
def test_other_text_is_not_a_size(text):
    with pytest.raises(BadInput, match="not a size"):
        parse_size(text)


def test_durations():
    assert [*map(parse_duration, ["30", "500ms", "1.5 m", "2H"])] == [30, 0.5, 90, 7200]
    with pytest.raises(BadInput, match="not a duration"):
        parse_duration("5 fortnights")


def test_formatting():
    assert [*map(format_size, [512, 92 << 20, 3 << 29])] == ["512 B", "92 MiB", "1.5 GiB"]
    assert [*map(format_seconds, [0, 1.08e-5, 0.9999, 720])] == ["0 s", "10.8 µs", "1 s", "12 min"]
    assert [*map(format_count, [2.02, 48213, 1_250_000])] == ["2.02", "48,213", "1.25 million"]


def test_suggestions():
    assert nearest("IceLake", ["skylake", "ice-lake"]) == "ice-lake"
    assert suggest("zzz", ["exit", "mn"]) == "Choose from exit, mn."
