"""The walks: for each page, the order of its blocks, and what its reader does between them."""

import importlib
import pkgutil

from ..reader import WALKS, Walk


def load() -> dict[str, Walk]:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return WALKS
