"""Fixtures for the tests of the owner's rules."""

from pathlib import Path

import pytest

from tests.knowledge.gym import HANDBOOK, make_gym, reader
from tests.models.endpoint import Endpoint


@pytest.fixture
def endpoint(tmp_path, monkeypatch):
    """The gym and its handbook lie in the working folder, and the scripted reader serves."""
    monkeypatch.chdir(tmp_path)
    make_gym()
    Path("handbook.md").write_text(HANDBOOK)
    with Endpoint(reader) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "key")
        yield server
