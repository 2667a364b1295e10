"""Wrapping prose keeps whole what a reader may copy."""

import random

import pytest
from rich.cells import cell_len

from enclavelab.core.wrapping import wrap
from enclavelab.report.notes import Note, Notes
from enclavelab.report.terminal import screen

PROSE = "the a server reads, so that its well-known peak is (about) 名前 doesn't hold. It"
WORDS = PROSE.split()
WHOLE = [
    "/usr/lib/x86_64-linux-gnu/" + "very-long-folder/" * 5 + "libc.so.6",
    "'/home/me/my data/a b.txt'",
    "https://gramine.readthedocs.io/en/stable/installation.html",
    "--max-slowdown",
    "--host bare-metal",
    "--calling exitless --set responders=8",
    "--load 'wrk -d 5s http://localhost/'",
    "sgx.insecure__rpc_thread_num",
    'sgx.enclave_size = "256M"',
    "`enclavelab calibrate --on guest --save FILE`",
    "'enclavelab predict --cores 2'",
    "'ssh -N -R 4433:127.0.0.1:4433 HOST'",
    "enclavelab run best.toml --on emulator",
    "11.4 ms",
    "(688 µs",
    "-32.2 ms",
    "1,024 requests",
    "2.09 million",
    "61.7 MiB;",
]


@pytest.mark.parametrize("seed", range(5))
def test_nothing_is_lost_and_nothing_to_copy_is_broken(seed):
    rng = random.Random(seed)
    for _ in range(200):
        pieces = [rng.choice(WHOLE) for _ in range(rng.randint(1, 6))]
        parts = (each for piece in pieces for each in (*rng.choices(WORDS, k=5), piece))
        text, width = " ".join(parts), rng.randint(10, 80)
        lines = wrap(text, width)
        assert " ".join(lines) == text
        for piece in pieces:
            assert sum(line.count(piece) for line in lines) == text.count(piece), (piece, lines)
        for line in lines:
            assert cell_len(line) <= width or wrap(line, 1) == [line]


def test_lines_are_filled():
    assert wrap("one two three four five", 9, 3) == ["one", "two three", "four five"]
    assert wrap("", 9) == []


def test_a_screen_wraps_in_this_way():
    lines = screen([Notes("", [Note("Note", f"{'x' * 64} 11.4 ms in {WHOLE[0]}")])])
    assert [line.plain.strip() for line in lines[1:]] == ["11.4 ms in", WHOLE[0]]
