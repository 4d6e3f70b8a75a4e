"""Where downloads and converted models are kept between runs."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """The user's cache folder for Evolve, or `EVOLVE_CACHE`. It may not exist yet."""
    chosen = os.environ.get("EVOLVE_CACHE")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("evolve", appauthor=False)
