import os

import pytest

from enclavelab.results import read_result
from support import enclavelab

ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
JOB = """
[target]
command = ["sh", "café.sh", "café"]
cwd = "café"
stdin = "café/café.sh"
env = { WORD = "café" }
"""


@pytest.mark.parametrize(
    "words", ["predict", "run --runs 1 --warmup 0", "configure gramine -o sortie-é"]
)
def test_text_reaches_the_program_as_it_was_written(words, tmp_path):
    (tmp_path / "café").mkdir()
    (tmp_path / "café/café.sh").write_text('test "$1 $WORD $PYTHONUTF8" = "café café 0"')
    (tmp_path / "café.toml").write_text(JOB)
    done = enclavelab(
        *words.split(), "--json", "é.json", "café.toml", cwd=tmp_path, env=os.environ | ASCII
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.isascii()
    assert read_result(tmp_path / "é.json").command == ["sh", "café.sh", "café"]
