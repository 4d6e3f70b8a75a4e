import shutil
from pathlib import Path

import pytest

from tests.campaign.garden import KEY, explored_in, garden_in
from tests.models.endpoint import Endpoint


@pytest.fixture
def garden(tmp_path_factory):
    return garden_in(tmp_path_factory.getbasetemp())


@pytest.fixture
def explored(tmp_path_factory):
    return explored_in(tmp_path_factory.getbasetemp())


@pytest.fixture
def store(explored, tmp_path, monkeypatch):
    """A copy of the explored store, where commands find it by default."""
    monkeypatch.chdir(tmp_path)
    return Path(shutil.copy(explored.store, tmp_path / "evolve.db"))


@pytest.fixture(autouse=True)
def endpoint(garden, tmp_path, monkeypatch):
    """Always there, so that no test reaches a server that the developer's own variables name."""
    monkeypatch.chdir(tmp_path)
    with Endpoint(garden.script, key=KEY) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        yield server
