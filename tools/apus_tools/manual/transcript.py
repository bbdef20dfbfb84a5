"""The commands of a block, and the comparison of their output with what the page shows."""

import re
import subprocess
from dataclasses import dataclass

PROMPT = "$ "
# Values that Apus draws at random. Once a page has shown one, its later commands get the real one.
DRAWN = [r"APUS[A-Z0-9]{16}", r"[0-9a-f]{16,}", r"\d{10}\.\d{5}"]
TIMES = [r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?", r"\d{4}-\d\d-\d\d", r"\d{4}-\d\d"]
VARYING = [*DRAWN, *TIMES]
LOG_LINE = re.compile(r"\S+Z (INFO|WARN) ")
PIECE = re.compile("|".join(f"({pattern})" for pattern in [*VARYING, "…"]))


@dataclass
class Command:
    text: str
    # None in a block without prompts, which shows no output.
    shown: str | None

    @property
    def should_fail(self) -> bool:
        return re.search(r"\s# fails\b", self.text) is not None


def is_whole(text: str) -> bool:
    if text.endswith("\\\n"):
        return False
    # Bash only warns of a here-document that has no end.
    return not subprocess.run(["bash", "-n"], input=text, capture_output=True, text=True, check=False).stderr


def commands(block: str) -> list[Command]:
    has_prompts = block.startswith(PROMPT)
    found: list[Command] = []
    begun = ""
    for line in block.splitlines(keepends=True):
        if begun:
            begun += line
        elif has_prompts and line.startswith(PROMPT):
            begun = line.removeprefix(PROMPT)
        elif has_prompts:
            found[-1].shown = f"{found[-1].shown}{line}"
        elif line.strip() and not line.startswith("#"):
            begun = line
        if begun and is_whole(begun):
            found.append(Command(begun, "" if has_prompts else None))
            begun = ""
    if begun:
        raise ValueError(f"this command has no end:\n{begun}")
    return found


def tidy_lines(text: str) -> list[str]:
    """As a terminal leaves them after progress lines, without Apus's log, and with no regard to spacing."""
    lines = (" ".join(line.rstrip("\r").rpartition("\r")[2].split()) for line in text.split("\n"))
    return [line for line in lines if line and not LOG_LINE.match(line)]


def compare(shown: str, actual: str) -> dict[str, str] | None:
    """The real value of each random one that is shown, or None if the output is not what is shown."""
    drawn: list[str] = []

    def pattern_of(line: str) -> str:
        if line == "...":
            return r"(?:.*\n)*?"
        pattern, end = "", 0
        for piece in PIECE.finditer(line):
            kind = [*VARYING, ".*"][(piece.lastindex or 0) - 1]
            if kind in DRAWN:
                drawn.append(piece[0])
            pattern += re.escape(line[end : piece.start()]) + (f"({kind})" if kind in DRAWN else kind)
            end = piece.end()
        return pattern + re.escape(line[end:]) + r"\n"

    whole = "".join(map(pattern_of, tidy_lines(shown)))
    match = re.fullmatch(whole, "".join(f"{line}\n" for line in tidy_lines(actual)))
    return dict(zip(drawn, match.groups(), strict=True)) if match else None
