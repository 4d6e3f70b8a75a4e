"""The tools of an episode. One server runs those of all rollouts, each of which has its own state."""

import asyncio
from typing import Any

import verifiers.v1 as vf

from evolve_tasks.connection import request


class EvolveState(vf.State):
    task: str = ""
    steps: list[dict[str, Any]] = []  # noqa: RUF012 (pydantic copies it)


class EvolveToolsetConfig(vf.SharedToolsetConfig):
    command: list[str] = []  # noqa: RUF012


class EvolveToolset(vf.Toolset[EvolveToolsetConfig, EvolveState]):
    TOOL_PREFIX = None

    @vf.tool
    async def search_tools(self, query: str) -> str:
        """Find more stored tools."""
        return await self._request("search", query=query)

    @vf.tool
    async def call_tool(self, name: str, arguments: dict[str, Any] | None = None) -> str:
        """Run a stored tool, and show its rows."""
        return await self._take({"action": name, "arguments": arguments or {}})

    @vf.tool
    async def write_tool(self, code: str) -> str:
        """Define a new tool in Python, run it with its default arguments, and show its rows."""
        return await self._take({"action": "write_tool", "arguments": {"code": code}})

    @vf.tool
    async def finish(self, answer: str) -> str:
        """Give the answer, once the last result holds it. No later step counts."""
        self.state.steps.append({"action": "finish", "arguments": {"answer": answer}})
        return ""

    async def _take(self, step: dict[str, Any]) -> str:
        self.state.steps.append(step)
        return await self._request("observe", step=step)

    async def _request(self, method: str, **arguments: Any) -> str:
        return str(
            await asyncio.to_thread(request, self.config.command, method, task=self.state.task, **arguments)
        )


if __name__ == "__main__":
    EvolveToolset.run()
