"""An Evolve store as a taskset for verifiers.

verifiers pins older releases of openai and mcp than Evolve needs, so this package does not import Evolve. It
starts `evolve environment`, which holds the source and the sandbox.
"""

from evolve_tasks.taskset import EvolveEnv, EvolveTaskset

__all__ = ["EvolveEnv", "EvolveTaskset"]
