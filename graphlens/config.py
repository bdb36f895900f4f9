"""The `[tool.graphlens]` table of the nearest pyproject.toml."""

import tomllib
from pathlib import Path

import msgspec

from graphlens.errors import InputError, unknown


class Config(msgspec.Struct, rename="kebab"):
    select: list[str] = []
    ignore: list[str] = []
    per_file_ignores: dict[str, list[str]] = {}
    user_packages: list[str] = []
    """Installed packages whose lines count as the user's."""


def load_config() -> Config:
    candidates = (folder / "pyproject.toml" for folder in (Path.cwd(), *Path.cwd().parents))
    path = next(filter(Path.is_file, candidates), None)
    if path is None:
        return Config()
    try:
        table = tomllib.loads(path.read_text("utf-8-sig")).get("tool", {}).get("graphlens", {})
        config = msgspec.convert(table, Config)
        if strange := [key for key in table if key not in Config.__struct_encode_fields__]:
            raise unknown("key", strange[0], Config.__struct_encode_fields__)
    except (ValueError, OSError, msgspec.ValidationError, InputError) as error:
        raise InputError(f"{path}: {error}") from None
    return config
