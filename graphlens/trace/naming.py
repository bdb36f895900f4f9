"""The operation behind the name of an autograd node."""

import re


def node_stem(kind: str) -> str:
    """ "AddmmBackward0" gives "Addmm"."""
    return re.sub(r"Backward\w*$", "", kind.rpartition("::")[2]) or kind
