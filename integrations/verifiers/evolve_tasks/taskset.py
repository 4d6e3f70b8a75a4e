"""The tasks, their reward, and the agent that plays them."""

import asyncio
import shutil
from pathlib import Path
from typing import Literal

import verifiers.v1 as vf

from evolve_tasks.connection import request
from evolve_tasks.tools import EvolveState, EvolveToolset, EvolveToolsetConfig


class EvolveData(vf.TaskData):
    task: str
    family: str


class EvolveTaskConfig(vf.TaskConfig):
    evolve: str = "evolve"
    """The path of the `evolve` command."""
    store: str = "evolve.db"
    source: str | None = None
    validation: float = 0.1
    questions: int = 0

    @property
    def command(self) -> list[str]:
        """Its paths are absolute, as the tools' server starts in a folder of its own."""
        if (program := shutil.which(self.evolve)) is None:
            raise ValueError(f"There is no {self.evolve}. Give its path as --env.taskset.task.evolve.")
        store = self.store if "://" in self.store else Path(self.store).expanduser().absolute()
        flags = self.model_dump(include={"source", "validation", "questions"}, exclude_none=True)
        listed = (f"--{name}={value}" for name, value in {"store": store, **flags}.items())
        return [str(Path(program).absolute()), "environment", *listed]


class EvolveTask(vf.Task[EvolveData, EvolveState, EvolveTaskConfig]):
    async def setup(self, trace: vf.Trace, runtime: vf.Runtime) -> None:
        trace.state.task = self.data.task

    @vf.reward
    async def execution(self, trace: vf.Trace) -> float:
        steps = trace.state.steps
        return await asyncio.to_thread(
            request, self.config.command, "score", task=self.data.task, steps=steps
        )


class EvolveConfig(vf.TasksetConfig):
    split: Literal["train", "validation"] = "train"
    task: EvolveTaskConfig = EvolveTaskConfig()


class EvolveTaskset(vf.Taskset[EvolveTask, EvolveConfig]):
    def load(self) -> list[EvolveTask]:
        tasks = []
        for row in request(self.config.task.command, "tasks", split=self.config.split):
            system, asked = (turn["content"] for turn in row["prompt"])
            data = EvolveData(
                name=row["question"],
                system_prompt=system,
                prompt=asked,
                task=row["task"],
                family=row["family"],
            )
            tasks.append(EvolveTask(data, self.config.task))
        return tasks

    @classmethod
    def toolsets(cls, config: EvolveConfig) -> list[vf.Toolset]:
        return [EvolveToolset(EvolveToolsetConfig(command=config.task.command))]


class EvolveEnvConfig(vf.EnvConfig):
    agent: vf.AgentConfig = vf.AgentConfig(
        harness={"id": "null"}, runtime=vf.SubprocessConfig(), max_turns=12
    )
    """It runs on this machine, and has no shell. verifiers' own default is a hosted sandbox with one."""


class EvolveEnv(vf.Env[EvolveEnvConfig]):
    async def run(self, task: vf.Task, agents: vf.Agents) -> None:
        await agents.agent.run(task)
