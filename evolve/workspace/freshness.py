"""Decides whether a question needs the large tables that have changed to be surveyed again."""

from evolve.answering.routing import Route
from evolve.environment import Environment
from evolve.knowledge.applying import holding
from evolve.sources.database import DatabaseSource
from evolve.sources.dialects import mentions
from evolve.store.forms import Rewrite

_PLURAL = 0.3
"""The doubt of a value that is only said in another number. A likely typo has more."""


def outdated(routed: list[list[Route]]) -> set[Environment]:
    """The sources to survey again, given each question's routes. A sure answer needs no other source."""
    tried = (
        route for routes in routed for route in (routes[:1] if routes[0].poll.verdict.is_sure else routes)
    )
    return {route.asker.env for route in tried if _needs_a_new_survey(route)}


def _needs_a_new_survey(route: Route) -> bool:
    """Every answer comes from the rows as they are now. An old survey can only mislead about the question."""
    env, verdict = route.asker.env, route.poll.verdict
    source = env.catalog.source
    if not (isinstance(source, DatabaseSource) and (behind := source.memory.behind)):
        return False
    said = route.asker.matcher.linker.link(route.poll.question).mentions
    # A word that has no place, or that was taken for a typo, may be a new value.
    if not (verdict.best and verdict.rows) or verdict.best.faults or any(m.doubt > _PLURAL for m in said):
        return True
    asked = " ".join(
        [*verdict.best.result.queries, *(verdict.best.match.tool.reads if verdict.best.match else ())]
    )
    if not source.is_costly(asked):
        return False
    # New rows may reach into another year, or hold a value that a view takes for missing.
    forms = (note.form for note in holding(env.store, env.name))
    viewed = (f.column for f in forms if isinstance(f, Rewrite) and f.lossless and f.table in behind)
    is_viewed = any(mentions(asked, column, env.catalog.survey.dialect) for column in viewed)
    return is_viewed or not verdict.is_sure or any(each.lacks_year for each in said)
