"""Checks that no crate's top-level modules import each other in a circle.

    layers [CRATE ...]

A name that a crate's root re-exports counts as an import of the module that defines it.
Unit tests are left out.
"""

import re
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

from . import ROOT
from .process import argument_parser, fail

NOT_CODE = re.compile(r'//[^\n]*|r#"(?s:.*?)"#|\'(?:\\.|[^\'\\])\'|"(?:\\(?s:.)|[^"\\])*"')
UNIT_TESTS = re.compile(r"^#\[cfg\(test\)\]\nmod \w+ \{.*?^\}", re.DOTALL | re.MULTILINE)

# For each module, the modules that it imports and one place where it does.
Imports = dict[str, dict[str, str]]


def code_of(file: Path) -> str:
    return NOT_CODE.sub("", UNIT_TESTS.sub("", file.read_text()))


def first_names(code: str, start: int) -> Iterator[str]:
    """The first name of each path in the `use` tree that begins at `start`."""
    if code[start] != "{":
        yield from re.findall(r"^\w+", code[start : start + 100])
        return
    depth, is_first = 0, False
    for token in re.finditer(r"\w+|[{},]", code[start:]):
        text = token[0]
        depth += {"{": 1, "}": -1}.get(text, 0)
        if depth == 0:
            return
        if is_first and depth == 1 and text not in "{},":
            yield text
        is_first = depth == 1 and text in "{,"


def imports(source: Path) -> Imports:
    root = next(file for file in (source / "lib.rs", source / "main.rs") if file.exists())
    files = [file for file in sorted(source.rglob("*.rs")) if file.stem not in ("lib", "main", "tests")]
    found: Imports = {file.relative_to(source).parts[0].removesuffix(".rs"): {} for file in files}
    homes = {module: module for module in found}
    for module, names in re.findall(r"\buse (?:crate::|self::)?(\w+)::([^;]*);", code_of(root)):
        if module in found:
            homes = {**dict.fromkeys(re.findall(r"\w+", names), module), **homes}
    for file in files:
        parts = file.relative_to(source).with_suffix("").parts
        depth, module, code = len(parts) - (parts[-1] == "mod"), parts[0], code_of(file)
        for path in re.finditer(rf"(?<![\w:])(?:crate::|(?:super::){{{depth}}})", code):
            for name in first_names(code, path.end()):
                if homes.get(name, module) != module:
                    found[module].setdefault(homes[name], f"{file.relative_to(source)} uses {name}")
    return found


def circle(found: Imports) -> list[str]:
    """The steps of one circle, if there is any."""
    try:
        TopologicalSorter(found).prepare()
    except CycleError as error:
        modules = error.args[1][::-1]
        return [found[module][following] for module, following in pairwise(modules)]
    return []


def main() -> None:
    parser = argument_parser(__doc__)
    crates = sorted(manifest.parent.name for manifest in ROOT.glob("crates/*/Cargo.toml"))
    parser.add_argument("crates", nargs="*", metavar="CRATE", default=crates)
    circles = {name: circle(imports(ROOT / "crates" / name / "src")) for name in parser.parse_args().crates}
    if lines := [f"{name}: {'; '.join(steps)}" for name, steps in circles.items() if steps]:
        fail("modules import in a circle:\n" + "\n".join(lines))
