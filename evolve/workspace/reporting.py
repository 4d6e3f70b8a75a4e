"""Gathers what a report shows."""

from contextlib import suppress
from pathlib import Path

from evolve.curation.retesting import retest_all
from evolve.errors import EvolveError
from evolve.files import home_expanded, write_lines
from evolve.reporting.chapter import Chapter
from evolve.reporting.page import page
from evolve.sources.protocol import Source
from evolve.store.records import SourceRecord
from evolve.workspace.resources import Resources, own_errors

_MOST_SOURCES = 10


@own_errors()
def report_page(resources: Resources, source: str | None) -> str:
    # An export does this first, and the two must give the same counts.
    with suppress(EvolveError):
        retest_all(resources.store, resources.tools, resources.environment, source)
    records = resources.records(source)
    chapters = [
        Chapter(resources.store, resources.tools(record), record, _source(resources, record))
        for record in records[:_MOST_SOURCES]
    ]
    return page(chapters, len(records) - len(chapters))


def write_report(resources: Resources, out: str | Path, source: str | None) -> Path:
    resources.refuse_to_overwrite(out)
    write_lines(out, [report_page(resources, source)])
    return home_expanded(out)


def _source(resources: Resources, record: SourceRecord) -> Source | None:
    """A report is no reason to crawl a site again, and a store may have outlived its source."""
    if record.location.startswith(("http://", "https://")):
        return None
    try:
        return resources.environment(record).catalog.source
    except EvolveError:
        return None
