"""Real output of load generators. INDEX.tsv has the command behind each."""

import csv
import shlex

from support import ROOT

SAMPLES = ROOT / "tests/samples/loads"
COMMANDS = {
    row["sample"]: shlex.split(row["command"])
    for row in csv.DictReader((SAMPLES / "INDEX.tsv").read_text().splitlines(), delimiter="\t")
}


def output(sample):
    paths = (SAMPLES / f"{sample}.{stream}" for stream in ("stdout", "stderr"))
    return [path.read_bytes().decode() if path.exists() else "" for path in paths]
