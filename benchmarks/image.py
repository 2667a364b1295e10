"""What starting from a cached 500 MB image adds to a command.

    .venv/bin/python benchmarks/image.py [ROUNDS]

The image has busybox and 10,000 files of 50 kB. Each figure is a whole `enclavelab run` of `true`,
in a fresh process, beside the same command with no image.
"""

import gzip
import os
import random
import shutil
import statistics
import sys
import tarfile
import tempfile
from functools import partial
from pathlib import Path

from common import ENCLAVELAB, PROGRAMS, interleave, ratio, timed

FILES, FILE_BYTES, LAYERS = 10_000, 50_000, 10
RUN = (*ENCLAVELAB, "run", "--on", "native", "--runs", "1", "--warmup", "0")


def main() -> None:
    sys.path.insert(0, str(PROGRAMS.parent))
    from images import busybox, layer, registry, skopeo, write_layout

    rounds, draws = int(sys.argv[1]) if len(sys.argv) > 1 else 7, random.Random(0)
    with tempfile.TemporaryDirectory() as name, registry(folder := Path(name)) as host:
        layers = [layer(busybox())] + [
            layer({f"data/{n}/{m}": draws.randbytes(FILE_BYTES) for m in range(FILES // LAYERS)})
            for n in range(LAYERS)
        ]
        stored = partial(gzip.compress, compresslevel=0)  # random bytes do not shrink
        sources = {
            "layout": write_layout(folder / "layout", layers, compress=("gzip", stored)),
            "archive": f"{folder}/svc.tar",
            "compressed archive": f"{folder}/svc.tar.gz",
            "registry": f"docker://{host}/svc:latest",
        }
        with tarfile.open(sources["archive"], "w") as tar:
            tar.add(folder / "layout", ".")
        with open(sources["archive"], "rb") as plain:  # noqa: SIM117
            with gzip.open(sources["compressed archive"], "wb", compresslevel=0) as packed:
                shutil.copyfileobj(plain, packed)
        skopeo("copy", sources["layout"], sources["registry"])

        processor: dict[str, list[float]] = {kind: [] for kind in (*sources, "host")}

        def seconds(kind: str) -> float:
            options = ["--image", sources[kind]] if kind in sources else []
            env = os.environ | {"XDG_CACHE_HOME": name}
            timing = timed(*RUN, *options, "--", "busybox", "true", env=env)
            processor[kind].append(timing.cpu_seconds)
            return timing.seconds

        trials = {kind: partial(seconds, kind) for kind in processor}
        first = [trial() for trial in trials.values()]
        print(f"The first start, which unpacks the layout, takes {first[0]:.1f} s")
        clock = interleave(rounds, trials)
        for kind in sources:
            print(
                f"{kind:20} adds {added(clock[kind], clock['host']):.2f} s "
                f"({added(processor[kind][1:], processor['host'][1:]):.2f} s of CPU), "
                f"ratio {ratio(clock[kind], clock['host'])}"
            )


def added(samples: list[float], baseline: list[float]) -> float:
    return statistics.median(a - b for a, b in zip(samples, baseline, strict=True))


if __name__ == "__main__":
    main()
