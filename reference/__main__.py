"""python -m reference [--missing]"""

import argparse
import sys

from reference.index import FOLDER, all_pages


def main() -> int:
    parser = argparse.ArgumentParser("python -m reference", description="Write docs/reference/.")
    parser.add_argument(
        "--missing", action="store_true", help="write nothing, and list what has no description"
    )
    only_list, pages = parser.parse_args().missing, all_pages()
    missing = [f"{page.name}: {entry}" for page in pages for entry in page.missing]
    if only_list:
        print(*missing, sep="\n", end="\n" if missing else "")
        return bool(missing)
    FOLDER.mkdir(exist_ok=True)
    for page in pages:
        (FOLDER / page.name).write_text(page.markdown, encoding="utf-8")
    if missing:
        print(f"{len(missing)} entries have no description: see --missing.", file=sys.stderr)
    return 0


if __name__ == "__main__":
    sys.exit(main())
