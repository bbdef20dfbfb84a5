"""The code blocks and the links of the manual's Markdown."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .. import ROOT

# A block in any other language, or in none, counts as commands.
DATA_LANGUAGES = {"hcl", "http", "ini", "json", "nginx", "python", "rust", "sql", "text", "toml", "yaml"}
FENCE = re.compile(r" *(`{3,}|~{3,})\s*(\w*)")
LIST_ITEM = re.compile(r" *([-*]|\d+\.) +")
NOT_RUN = re.compile(r"<!-- not run: (\S.*) -->")
LINK = re.compile(r"\]\(([^)\s]+)\)")


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    language: str
    text: str
    why_not_run: str

    @property
    def place(self) -> str:
        return f"{self.page}:{self.line}"

    @property
    def must_run(self) -> bool:
        return self.language not in DATA_LANGUAGES and not self.why_not_run


def every_page() -> list[str]:
    return ["README.md", *sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("docs/**/*.md"))]


def indent(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def parts(page: str, markdown: str) -> Iterator[Block | str]:
    """The page's blocks, fenced or indented, and the lines of prose between them."""
    lines, at, margin, reason = markdown.splitlines(), 0, 0, ""
    while at < len(lines):
        line, start = lines[at], at
        at += 1
        if not line.strip():
            continue
        opens_paragraph = start == 0 or not lines[start - 1].strip() or bool(reason)
        if opens_paragraph and indent(line) < margin:
            margin = 0
        if opens_paragraph and indent(line) >= margin + 4:
            while at < len(lines) and (not lines[at].strip() or indent(lines[at]) >= margin + 4):
                at += 1
            language, body = "", lines[start:at]
        elif fence := FENCE.match(line):
            while at < len(lines) and lines[at].strip() != fence[1]:
                at += 1
            language, body = fence[2], lines[start + 1 : at]
            at += 1
        else:
            if item := LIST_ITEM.match(line):
                margin = item.end()
            reason = marker[1] if (marker := NOT_RUN.fullmatch(line.strip())) else ""
            yield line
            continue
        yield Block(page, start + 1, language, textwrap.dedent("\n".join(body)).strip("\n") + "\n", reason)
        reason = ""


def blocks(page: str) -> list[Block]:
    return [part for part in parts(page, (ROOT / page).read_text()) if isinstance(part, Block)]


def prose(path: Path) -> list[str]:
    return [part for part in parts(path.name, path.read_text()) if isinstance(part, str)]


def anchors(path: Path) -> set[str]:
    """What GitHub makes of the page's headings."""
    found: set[str] = set()
    for line in prose(path):
        if heading := re.fullmatch(r"#+ (.*)", line):
            name = re.sub(r"[^\w\- ]", "", heading[1].lower()).replace(" ", "-")
            choices = [name, *(f"{name}-{number}" for number in range(1, len(found) + 1))]
            found.add(next(choice for choice in choices if choice not in found))
    return found


def broken_links(path: Path) -> list[str]:
    broken = []
    for link in LINK.findall("\n".join(prose(path))):
        file, _, anchor = link.partition("#")
        target = path.parent / file if file else path
        if "://" not in link and (not target.exists() or (anchor and anchor not in anchors(target))):
            broken.append(link)
    return broken
