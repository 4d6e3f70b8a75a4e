"""A store of tool records, with retrieval, groups and curation."""

from toolstore.curation import Change, curate
from toolstore.database import StoreError
from toolstore.embedding import SentenceEmbedder
from toolstore.harness import Harness, ToolError
from toolstore.records import Evidence, Example, Field, Parameter, Tool
from toolstore.store import ToolStore
from toolstore.training import train_retriever

__all__ = [
    "Change",
    "Evidence",
    "Example",
    "Field",
    "Harness",
    "Parameter",
    "SentenceEmbedder",
    "StoreError",
    "Tool",
    "ToolError",
    "ToolStore",
    "curate",
    "train_retriever",
]
