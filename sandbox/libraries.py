"""The libraries that code may import beside the standard one, and where they are installed."""

import re
from importlib import metadata, util
from pathlib import Path

LIBRARIES = ("numpy", "pandas", "scipy")
_THEIR_NEEDS = ("dateutil", "six", "pytz", "tzdata")
_USE = re.compile(rf"(?:import|from)\b.*\b(?:{'|'.join(LIBRARIES)})\b|\.frame\b")


def are_used_by(code: str) -> bool:
    """This only picks the kind of worker. Both kinds are confined alike."""
    return bool(_USE.search(code))


def installed_paths() -> list[Path]:
    """Their own folders, and no other of the caller's packages: those may be private."""
    paths = []
    for name in (*LIBRARIES, *_THEIR_NEEDS):
        if (found := util.find_spec(name)) and found.origin:
            path = Path(found.origin).parent if found.submodule_search_locations else Path(found.origin)
            # A wheel keeps its shared objects beside its package.
            paths += [each for each in (path, path.with_name(f"{name}.libs")) if each.exists()]
    return paths


def requirements() -> list[str]:
    """The caller's own versions, so that a tool gives the same rows in either sandbox."""
    return [f"{name}=={metadata.version(name)}" for name in LIBRARIES]
