"""Arms capture in a starting process. Nothing heavy is imported until the script itself imports torch."""

import os
import sys
from importlib.machinery import PathFinder

from graphlens.imports import ImportWatch

OLDEST_TORCH = (2, 15)


def arm() -> None:
    if "GRAPHLENS_RUN" in os.environ:
        settings, path = os.environ["GRAPHLENS_RUN"], list(sys.path)
        ImportWatch("torch", lambda: _start(settings, path))


def _start(encoded: str, own_path: list[str]) -> None:
    # The script's folder comes first on its path, and may hold files named like the modules that we need.
    scripts_path, sys.path, loaded = sys.path, own_path, set(sys.modules)
    try:
        _record(encoded)
    except Exception:
        pass  # not even a note can be left; the report says that no process was recorded
    finally:
        sys.path = scripts_path
    _give_way(set(sys.modules) - loaded, [folder for folder in scripts_path if folder not in own_path])


def _give_way(names: set[str], folders: list[str]) -> None:
    """If the script imports a name that only we have used, it must still get its own file."""
    for name in names:
        if "." not in name and name != "graphlens" and (spec := PathFinder.find_spec(name, folders)) and spec.origin:
            del sys.modules[name]


def _record(encoded: str) -> None:
    from pathlib import Path

    import msgspec

    from graphlens.trace.runs import SAW_TORCH
    from graphlens.trace.settings import Settings

    settings = msgspec.json.decode(encoded, type=Settings)
    note = Path(settings.folder, f"{settings.token}-{os.getpid()}{SAW_TORCH}")
    version = str(sys.modules["torch"].__version__)
    problem = ""
    if tuple(map(int, version.split(".")[:2])) < OLDEST_TORCH:
        problem = f"graphlens needs torch {OLDEST_TORCH[0]}.{OLDEST_TORCH[1]} or newer, and this is {version}"
    else:
        try:
            from graphlens.capture.process import record_process

            record_process(settings)
        except Exception as error:
            problem = f"graphlens could not attach to torch {version} ({type(error).__name__}: {error})"
    note.write_text(problem and f"{problem}; the script ran unobserved.")
