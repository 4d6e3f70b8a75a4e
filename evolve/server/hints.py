"""Works out what an MCP client is told about a tool. A client may call a read-only one without asking."""

from mcp.types import ToolAnnotations

from evolve.settings import Config, load_settings
from evolve.store.records import SourceRecord
from evolve.workspace.identity import reaches_out

ONLY_READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)


def hints_for_calling(records: list[SourceRecord]) -> ToolAnnotations:
    """A stored tool runs with its source's stored settings."""
    acts = any(_allows_side_effects(record, None) for record in records)
    return _hints(acts, any(map(reaches_out, records)))


def hints_for_opening(records: list[SourceRecord]) -> ToolAnnotations:
    """Opening a source changes nothing."""
    return _hints(False, any(map(reaches_out, records)))


def hints_for_asking(records: list[SourceRecord], models: list[str], config: Config) -> ToolAnnotations:
    """Only a model's search can act. With no model named, each source is searched with its own."""
    used = [(record, models or [*record.models, *filter(None, [record.trained])]) for record in records]
    acts = any(names != ["none"] and _allows_side_effects(record, config) for record, names in used)
    hosted = any(name != "none" and not name.startswith("local/") for _, names in used for name in names)
    return _hints(acts, hosted or any(map(reaches_out, records)))


def _hints(acts: bool, open_world: bool) -> ToolAnnotations:
    return ToolAnnotations(
        read_only_hint=not acts, destructive_hint=acts, idempotent_hint=not acts, open_world_hint=open_world
    )


def _allows_side_effects(record: SourceRecord, config: Config) -> bool:
    return reaches_out(record) and bool(load_settings(config, record.settings).access.side_effects)
