"""A spoilt profile is priced or refused. Its checksums are made right, to get past them."""

from contextlib import suppress

import pytest

from enclavelab.core.errors import BadInput
from enclavelab.predict import predict
from enclavelab.research.chip import simulate
from mutations import NUMBERS, fuzzed, spoilt_data
from profile_parts import Parts
from support import RELEASED

USES = {
    "predict": predict,
    "simulate": lambda path: simulate(profile=path, designs=["ex-l"], workers=[1], cores=4),
}


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def spoilt_stream(stream, random):
    at = random.randrange(len(stream))
    new = random.choice((random.randbytes(1), varint(abs(random.choice(NUMBERS)))))
    return stream[:at] + new + stream[at + 1 :]


def spoilt(random):
    parts = Parts.of(RELEASED / "redis.profile")
    match random.choice(("summary", "summary", "shapes", "times", "batch")):
        case "summary":
            parts.summary = spoilt_data(parts.summary, random)
        case "shapes":
            parts.shapes = spoilt_stream(parts.shapes, random)
        case "times":
            parts.times = spoilt_stream(parts.times, random)
        case "batch":
            parts.summary["window"] = parts.summary["run"]["load"] = None
            parts.shapes = spoilt_stream(parts.shapes, random)
    return parts.joined()


@pytest.mark.parametrize("use", USES)
@fuzzed(12)
def test_a_spoilt_profile_is_used_or_refused(use, tmp_path, random):
    (tmp_path / "spoilt.profile").write_bytes(spoilt(random))
    with suppress(BadInput):
        USES[use](tmp_path / "spoilt.profile")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda parts: parts.summary["processes"][0].update(executable=9999), "not there"),
        (lambda parts: parts.summary["processes"][0].update(parent=9999), "not there"),
        (lambda parts: parts.summary["run"]["load"].update(connections=-1), "describe a run"),
        (lambda parts: setattr(parts, "shapes", endless_reply(parts.shapes)), "more bytes"),
    ],
    ids=["executable", "parent", "connections", "bytes"],
)
def test_what_no_run_could_have_done_is_refused(damage, cause, tmp_path):
    parts = Parts.of(RELEASED / "redis.profile")
    damage(parts)
    (tmp_path / "spoilt.profile").write_bytes(parts.joined())
    with pytest.raises(BadInput, match=cause):
        predict(tmp_path / "spoilt.profile")


def test_a_summary_that_lacks_its_list_of_syscalls_is_priced(tmp_path):
    parts = Parts.of(RELEASED / "redis.profile")
    parts.summary["window"]["by_syscall"] = []
    (tmp_path / "spoilt.profile").write_bytes(parts.joined())
    assert predict(tmp_path / "spoilt.profile").slowdown.estimate > 1


def endless_reply(shapes):
    at = 38194  # the size of one of redis's replies
    return shapes[:at] + varint(2**63) + shapes[at + 1 :]
