"""The child process of GRPO. Unlike the other stages it opens the store, as its rewards come from running."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from evolve.training.tuning import stages
from evolve.training.tuning.plan import SOURCE_VARIABLE
from evolve.workspace.workspace import Workspace


@contextmanager
def _rewards() -> Iterator[stages.Reward]:
    store, source, config = json.loads(os.environ.pop(SOURCE_VARIABLE))
    with Workspace(store) as workspace:
        yield workspace.environment(source=source, config=config, template="student").reward


if __name__ == "__main__":
    stages.main(sys.argv[1], sys.argv[2], sys.argv[3], _rewards)
