"""A rule's manual page, which is its module's docstring, and the example scripts in it."""

import re
from dataclasses import dataclass

EXAMPLE = re.compile(r"```diff\n(.*?)```", re.DOTALL)
BLAME = "  # <-"
PRELUDE = "import torch\n{}\ntorch.manual_seed(0)\n"


@dataclass(frozen=True)
class Page:
    text: str

    @property
    def summary(self) -> str:
        return self.text.partition("\n")[0]

    def example(self, *, mended: bool) -> str:
        """In the page's diff, `-` lines are the faulty script's and `+` lines the mended one's."""
        lines = EXAMPLE.findall(self.text)[0].splitlines()
        body = "".join(f"{line[1:]}\n" for line in lines if not line.startswith("-" if mended else "+"))
        if mended:
            body = body.replace(BLAME, "")
        return PRELUDE.format("from torch import nn\n" * ("nn." in body)) + body
