"""Writes the options table (src/options/table.cpp) into the manual and Python's typed keywords.

Build the target melisma_python first. Usage: .venv/bin/python scripts/write_options.py
"""

import itertools
import sys
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
MANUAL = ROOT / "docs/options.md"
KEYWORDS = ROOT / "python/melisma/_options.py"
START, END = "<!-- options -->\n", "<!-- end -->\n"

KEYWORDS_HEAD = '''"""Typed keywords, written by scripts/write_options.py from the table."""

from collections.abc import Sequence
from typing import Literal, TypedDict
'''
OPTIONS_SUMMARY = "What `Model.transcribe` takes as keywords: the flags of `melisma transcribe`."
LAYOUT_SUMMARY = "How a transcript is written."


class Row(NamedTuple):
    name: str
    topic: str
    placeholder: str
    help: str
    annotation: str
    takes: str
    default_text: str
    default: object


def manual_table(rows: Iterable[Row]) -> str:
    lines = []
    for topic, members in itertools.groupby(rows, lambda row: row.topic):
        lines += [
            "",
            f"### {topic}",
            "",
            "| Flag | Takes | Default | Meaning |",
            "|---|---|---|---|",
        ]
        for row in members:
            usage = f"--{row.name.replace('_', '-')} {row.placeholder}".strip()
            takes = row.takes
            if row.annotation.startswith("bool"):
                takes = "auto, on or off" if row.placeholder else "a switch"
            is_text = isinstance(row.default, str) and row.default
            default = f"`{row.default}`" if is_text else row.default_text or "none"
            lines.append(f"| `{usage}` | {takes} | {default} | {row.help}. |")
    return "\n".join(lines) + "\n\n"


def typed_dict(name: str, summary: str, rows: list[Row]) -> str:
    lines = ["", "", f"class {name}(TypedDict, total=False):", f'    """{summary}', ""]
    lines += ["    Times are seconds, and defaults are in brackets.", "", "    Attributes:"]
    for row in rows:
        default = f" [{row.default_text}]" if row.default_text else ""
        entry = f"{row.name}: {row.help}{default}."
        lines += textwrap.wrap(entry, 100, initial_indent=" " * 8, subsequent_indent=" " * 12)
    lines += ['    """', "", *(f"    {row.name}: {row.annotation}" for row in rows)]
    return "\n".join(lines) + "\n"


def documents() -> dict[Path, str]:
    """Returns what each file should hold."""
    from melisma import _native

    loading = [Row(*row) for row in _native.loading_options()]
    hearing = [Row(*row) for row in _native.audio_options() + _native.transcribe_options()]
    writing = [Row(*row) for row in _native.writer_options()]
    before, rest = MANUAL.read_text(encoding="utf-8").split(START)
    return {
        MANUAL: before
        + START
        + manual_table(loading + hearing + writing)
        + rest[rest.index(END) :],
        KEYWORDS: KEYWORDS_HEAD
        + typed_dict("Options", OPTIONS_SUMMARY, hearing)
        + typed_dict("Layout", LAYOUT_SUMMARY, writing),
    }


if __name__ == "__main__":
    sys.path.insert(0, str(ROOT / "build/python"))
    for path, text in documents().items():
        path.write_text(text, encoding="utf-8")
