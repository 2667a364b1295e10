"""The commands of docs/install.md that install or build, which check_package.py runs."""

from manual import DOCS, blocks


def _block(part: str) -> str:
    (found,) = (text for text in blocks(DOCS / "install.md", "sh") if part in text)
    return found


FROM_WHEEL = {"pip": _block("-m venv"), "pipx": _block("pipx "), "uv": _block("uv tool")}
FROM_SOURCE = [_block("git+file"), _block(".tar.gz")]
BUILD = _block("make dist")
