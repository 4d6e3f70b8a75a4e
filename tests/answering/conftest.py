import pytest

from evolve.answering.asker import Asker
from tests.answering.market import MARKET


@pytest.fixture(scope="session")
def market_path(tmp_path_factory):
    (file := tmp_path_factory.mktemp("market") / "orders.csv").write_text(MARKET)
    return file


@pytest.fixture
def market(open_env, market_path):
    """An environment with an empty store."""
    return open_env(market_path)


@pytest.fixture(scope="session")
def asker(open_env, market_path):
    return Asker(open_env(market_path))
