"""Debug PyTorch autograd. The API loads on first use, so that `import graphlens` does not import torch.

PYTEST_DONT_REWRITE: under `graphlens run`, this is imported before pytest is, which pytest would warn of.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from graphlens.api import Inspection, Watch, inspect, watch

__version__ = "0.1.0"
__all__ = ["Inspection", "Watch", "inspect", "watch"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'graphlens' has no attribute {name!r}")
    from graphlens import api

    return getattr(api, name)
