"""The walks: for each page, the order of its blocks, and what its reader does between them."""

import importlib
import pkgutil

from ..reader import WALKS, Walk

# Pages whose commands may still be neither run nor marked.
NOT_YET_COVERED = {
    "docs/console.md",
}
NOT_YET_COVERED |= {"docs/events.md", "docs/replication.md"}


def load() -> dict[str, Walk]:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return WALKS
