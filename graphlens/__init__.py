"""Debug PyTorch autograd. The API loads on first use, so that `import graphlens` does not import torch.

PYTEST_DONT_REWRITE: under `graphlens run`, this is imported before pytest is, which pytest would warn of.
"""

lazy from graphlens.api import Inspection, Watch, inspect, watch

__version__ = "0.1.0"
__all__ = ["Inspection", "Watch", "inspect", "watch"]
