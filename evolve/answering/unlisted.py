"""Says so where a figure for each thing leaves out the things that have no rows to work it out from."""

from sqlglot import exp

from evolve.catalog import Catalog
from evolve.language.words import spoken
from evolve.prompts import Prompts
from evolve.tools.queries import ParsedQuery
from evolve.tools.results import Result


def unlisted(catalog: Catalog, result: Result, say: Prompts) -> list[str]:
    """A remark, if the last query joins things to their rows and lists fewer than their table has."""
    if not (result.queries and result.found and "GROUP" in result.queries[-1].upper()):
        return []
    query = ParsedQuery(result.queries[-1], catalog.survey)
    parts = query.tree.args
    joins = parts.get("joins")
    if not (parts.get("group") and joins) or parts.get("limit") or parts.get("having"):
        return []
    if any(join.side for join in joins) or not any(each.find(exp.AggFunc) for each in query.tree.selects):
        return []
    keys = [query.place(key) if isinstance(key, exp.Column) else None for key in parts["group"].expressions]
    places = [key for key in keys if key]
    if len(places) < len(keys) or len({table.name for table, _ in places}) > 1:
        return []
    table = places[0][0]
    is_each_row = any(column.distinct == table.rows for _, column in places)
    if not is_each_row or len(result.rows) >= table.rows:
        return []
    return [say.text("answering.unlisted", table=spoken(table.name))]
