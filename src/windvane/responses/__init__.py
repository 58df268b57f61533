"""How a response is scored and drawn. Each file here adds its kinds to `RESPONSES`."""

import importlib
import pkgutil

from windvane.responses.base import RESPONSES

__all__ = ["RESPONSES"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
