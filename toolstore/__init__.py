"""A store of tool records, with retrieval and duplicate detection."""

from toolstore.database import StoreError
from toolstore.records import Evidence, Example, Field, Parameter, Tool
from toolstore.store import ToolStore

__all__ = ["Evidence", "Example", "Field", "Parameter", "StoreError", "Tool", "ToolStore"]
