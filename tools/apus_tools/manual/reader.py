"""What a walk through a page is written with."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from . import pages, transcript
from .pages import Block
from .terminal import MismatchError, Server, Terminal
from .transcript import Command

LISTENING = "listening on"


def expect(text: str, output: str, what: str) -> None:
    if text not in output:
        raise MismatchError(f"{what}\ndid not print {text!r}, but:\n{output}")


class Reader:
    """Somebody who follows a page at a terminal.

    A block is named by some of its text. Of several that have it, the first that is still unused is meant.
    """

    def __init__(self, page: str, terminal: Terminal) -> None:
        self.page, self.terminal = page, terminal
        self.used: set[str] = set()
        # What stands in later commands for a word of the page, such as KEY or a random id that it showed.
        self.values: dict[str, str] = {}
        self.servers: list[Server] = []

    def find(self, text: str, page: str) -> Block:
        found = [block for block in pages.blocks(page or self.page) if text in block.text]
        if not found:
            raise LookupError(f"no block of {page or self.page} has {text!r}")
        return next((block for block in found if block.place not in self.used), found[0])

    def filled_in(self, text: str) -> str:
        if not self.values:
            return text
        words = "|".join(map(re.escape, sorted(self.values, key=len, reverse=True)))
        return re.sub(rf"(?<!\w)(?:{words})(?!\w)", lambda word: self.values[word[0]], text)

    def text(self, text: str, page: str = "") -> str:
        """The whole of a block that holds data."""
        return self.filled_in(self.find(text, page).text)

    def save(self, text: str, file: str, page: str = "") -> None:
        """Adds a block that holds data to the end of a file."""
        self.write(file, self.text(text, page))

    def write(self, file: str, content: str) -> None:
        path = Path(self.do("pwd"), file)
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, "a") as opened:
            opened.write(content)

    def run(self, text: str, page: str = "", prints: str = "") -> str:
        """Types the commands of a block, compares any output that it shows, and returns the real output."""
        block = self.find(text, page)
        output = "".join(self.type(command, block.place) for command in transcript.commands(block.text))
        expect(prints, output, block.place)
        self.used.add(block.place)
        return output

    def start(self, text: str, page: str = "", ready: str = LISTENING) -> Server:
        """The same for a block whose last command goes on. Waits until that has printed `ready`."""
        block = self.find(text, page)
        *earlier, last = transcript.commands(block.text)
        for command in earlier:
            self.type(command, block.place)
        server = self.spawn(self.filled_in(last.text), ready)
        if last.shown:
            self.compare(f"{last.shown}...\n", server.output(), f"{block.place}: {last.text}")
        self.used.add(block.place)
        return server

    def shows(self, text: str, actual: str) -> None:
        """Compares with a block that holds only output."""
        block = self.find(text, "")
        self.compare(block.text, actual, block.place)

    def do(self, script: str, prints: str = "") -> str:
        """Commands that are not on the page: what its prose asks for, or a check of what it promises."""
        output = "".join(self.type(command, "the walk") for command in transcript.commands(f"{script}\n"))
        expect(prints, output, script)
        return output.strip()

    def spawn(self, command: str, ready: str = LISTENING) -> Server:
        """A server that is not on the page."""
        self.servers.append(self.terminal.start(command, ready))
        return self.servers[-1]

    def type(self, command: Command, place: str) -> str:
        status, output = self.terminal.run(self.filled_in(command.text))
        if (status != 0) != command.should_fail:
            raise MismatchError(f"{place}: {command.text}exited with {status}:\n{output}")
        if command.shown is not None:
            self.compare(command.shown, output, f"{place}: {command.text}")
        return output

    def compare(self, shown: str, actual: str, what: str) -> None:
        drawn = transcript.compare(shown, actual)
        if drawn is None:
            raise MismatchError(f"{what.strip()}\n--- is shown to print\n{shown}--- but printed\n{actual}")
        self.values |= drawn


@dataclass(frozen=True)
class Walk:
    page: str
    steps: Callable[[Reader], None]


WALKS: dict[str, Walk] = {}


def walk(page: str) -> Callable[[Callable[[Reader], None]], None]:
    """Registers a function that follows a page, or a part of it, on a fresh machine."""

    def register(steps: Callable[[Reader], None]) -> None:
        assert steps.__name__ not in WALKS, f"two walks are called {steps.__name__}"
        WALKS[steps.__name__] = Walk(page, steps)

    return register
