import shutil

import pytest

from evolve.server.policy import Policy
from tests.campaign.garden import MODEL, explored_in, garden_in
from tests.models.endpoint import Endpoint
from tests.server import scripted
from tests.server.running import TOKEN, TRIGGER, Gate, Running


@pytest.fixture(scope="session")
def garden(tmp_path_factory):
    return garden_in(tmp_path_factory.getbasetemp())


@pytest.fixture(scope="session")
def gate(garden):
    return Gate(lambda messages: scripted.reply(messages) or garden.script(messages))


@pytest.fixture(scope="session")
def policy_for(gate, tmp_path_factory):
    """Gives a policy with its own copy of the explored garden, whose model is a script on loopback."""
    explored = explored_in(tmp_path_factory.getbasetemp())
    with Endpoint(gate) as endpoint:

        def policy_for(**changes):
            folder = tmp_path_factory.mktemp("served")
            config = folder / "settings.toml"
            config.write_text(
                '[explorer]\nprobes = 100\nwave = 6\n[sandbox]\nkind = "bubblewrap"\n'
                f'[models."{MODEL}"]\nbase_url = "{endpoint.url}"\n'
            )
            store = shutil.copy(explored.store, folder / "evolve.db")
            return Policy(**{"store": str(store), "models": (MODEL,), "config": config, **changes})

        yield policy_for
        gate.allow()


@pytest.fixture(scope="session")
def server(policy_for):
    """Shared, with its campaigns' process, which is slow to start."""
    policy = policy_for(
        token=TOKEN, trigger_token=TRIGGER, upload_bytes=2_000_000, speech="openai/whisper-tiny"
    )
    with Running(policy) as running:
        yield running
