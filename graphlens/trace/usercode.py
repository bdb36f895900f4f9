"""What counts as the user's code."""

import os
import re
import site
import sysconfig
from collections.abc import Iterable
from pathlib import Path

INSTALLED = re.compile(r"[/\\](?:site|dist)-packages[/\\]([^/\\.]+)")
OWN_FOLDER = os.path.join(Path(__file__).parents[1], "")
TYPED_IN = ("<stdin>", "<string>", "<ipython-input", "<python-input")


def library_folders() -> list[str]:
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), OWN_FOLDER]
    return [os.path.join(folder, "") for folder in folders]


def is_user_file(file: str, libraries: Iterable[str], packages: Iterable[str] = ()) -> bool:
    """`packages` are installed ones that count as the user's all the same."""
    if file.startswith("<"):
        return file.startswith(TYPED_IN)
    if installed := INSTALLED.search(file):
        return installed[1] in packages
    return not file.startswith(tuple(libraries))
