"""Gathers what a report shows."""

from pathlib import Path

from evolve.api.resources import Resources


def report_page(resources: Resources, source: str | None) -> str:
    raise NotImplementedError


def write_report(resources: Resources, out: str | Path, source: str | None) -> Path:
    raise NotImplementedError
