"""One pass of curation over a source's tools."""

from collections.abc import Mapping, Sequence

from evolve.curation import describing
from evolve.curation.examiner import Examiner
from evolve.curation.ratings import apart_from_ratings, apply_ratings
from evolve.curation.repair import repaired
from evolve.curation.sharing import Sharing
from evolve.environment import Environment
from evolve.explorer.builtin import BuiltinProbes
from evolve.explorer.learn import learn
from evolve.explorer.round_trip import RoundTrip
from evolve.matching.matcher import Matcher
from evolve.models.gateway import Gateway
from evolve.models.tasks import Task
from evolve.solver.solve import Solver
from evolve.store.records import Finding, ProbeRecord, Question
from evolve.tools.maker import ToolMaker
from toolstore import Change, Tool, curate


class Curator:
    """Repairs, re-tests, merges and describes one source's tools."""

    def __init__(self, env: Environment, gateway: Gateway) -> None:
        self._env = env
        self._gateway = gateway
        self._maker = ToolMaker(env.runner)
        self._probes = BuiltinProbes(env, self._maker)

    def between_rounds(self) -> list[Change]:
        """The campaign has just run the built-in probes, so only those that a question touched are run."""
        changes = self._repair()
        return [*changes, *self._tend(everything=False, dry_run=False)]

    def in_full(self, dry_run: bool) -> list[Change]:
        if dry_run:
            return self._tend(everything=True, dry_run=True)
        self._probes.renew_tools()
        changes = self._repair()
        stale = any(map(self._env.catalog.missing, self._env.tools.all(self._env.name)))
        if changes or stale:
            known = self._env.tools.names()
            made = {tool.name for tools in learn(self._env, self._probes) for tool in tools} - known
            reason = "a built-in probe of the source as it is now"
            changes += [Change(tool=name, action="added", reason=reason) for name in sorted(made)]
        return [*changes, *self._tend(everything=True, dry_run=False)]

    def _tend(self, everything: bool, dry_run: bool) -> list[Change]:
        env = self._env
        if not dry_run:
            # A batch or a repair that was under way may have written over a rating's effect.
            apply_ratings(env.store, env.tools, env.name)
        examiner = Examiner(env.store, self._maker, self._probes)
        unlike = [
            tool
            for tool in env.tools.all(env.name)
            if tool.origin != "builtin"
            and not tool.is_drill
            and not tool.has_own_words
            and env.catalog.is_usable(tool)
            and not describing.is_uniform(tool, tool.description)
        ]
        examiner.offered = {tool.name: describing.own_questions(tool) for tool in unlike}
        unworded = [
            tool for tool in unlike if tool.examples and tool.reads and not examiner.offered[tool.name]
        ]
        if unworded and self._gateway.models and everything:
            round_trip = RoundTrip(env.runner, Matcher(env.catalog, env.tools), self._maker)
            tasks = (describing.worded(self._maker, round_trip, tool) for tool in unworded)
            for tool, texts in zip(unworded, self._gateway.run_each(tasks), strict=True):
                examiner.offered[tool.name] = texts or []

        def is_due(tool: Tool) -> bool:
            if tool.is_drill:
                return everything or tool.evidence.unusable > 0
            return everything or tool.origin != "builtin" or tool.evidence.asked + tool.evidence.unusable > 0

        changes = curate(env.tools, examiner, env.name, dry_run=dry_run, is_due=is_due, replace=self._replace)
        return [*changes, *self._share_helpers(dry_run)]

    def _share_helpers(self, dry_run: bool) -> list[Change]:
        tools = [tool for tool in self._env.tools.all(self._env.name) if not tool.is_bulk]
        as_read = {tool.name: tool.model_dump_json() for tool in tools}
        made = list(Sharing(self._env.runner).draw_out(tools))
        if made and not dry_run:
            self._replace(list({tool.name: tool for tool, _ in made}.values()), as_read)
        return [change for _, change in made]

    def _replace(self, tools: Sequence[Tool], as_read: Mapping[str, str]) -> None:
        """People may rate while a pass runs. That is no conflict, as their ratings can be applied again."""
        env, expected = self._env, dict(as_read)
        with env.store.transaction():
            for now in filter(None, (env.tools.get(tool.name) for tool in tools)):
                if apart_from_ratings(now) == apart_from_ratings(Tool.model_validate_json(as_read[now.name])):
                    expected[now.name] = now.model_dump_json()
            env.tools.replace(tools, expected)
            apply_ratings(env.store, env.tools, env.name)

    def _repair(self) -> list[Change]:
        """A drill, or a built-in tool that answered no question, is cheaper to make anew."""
        env = self._env
        stale = [
            tool
            for tool in env.tools.all(env.name, retired=True)
            if env.catalog.missing(tool)
            and tool.examples
            and not tool.is_drill
            and (tool.origin != "builtin" or tool.evidence.asked)
            if tool.retired is None or tool.retired.cause == "stale"
        ]
        if not (stale and self._gateway.models):
            return []
        solver = Solver(env, self._gateway, Matcher(env.catalog, env.tools), self._maker)
        repairs: list[Task[Tool | None]] = [repaired(solver, tool) for tool in stale]
        mended = self._gateway.run_each(repairs)
        changes = []
        with env.store.transaction():
            for old, new in zip(stale, mended, strict=True):
                if new:
                    env.tools.save(new)
                    self._forget_probe(new)
                    reason = f"the source no longer has {env.catalog.missing(old)[0]}"
                    changes.append(Change(tool=new.name, action="repaired", reason=reason))
        return changes

    def _forget_probe(self, tool: Tool) -> None:
        """The grammar's query behind it names what is gone, so nothing can be evolved from that."""
        store = self._env.store
        store.remove(ProbeRecord, tool.name)
        for question in store.all(Question, tool.source):
            if question.tool == tool.name:
                store.save(question.model_copy(update={"finding": Finding(key=question.finding.key)}))
