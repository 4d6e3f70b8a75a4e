"""The parts of a dbt project's manifest and catalog that Evolve reads. No other part reaches it."""

import re
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, Field, ValidationError, model_validator

from evolve.errors import InputError
from evolve.files import read_text


class _Part(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        return {k: v for k, v in given.items() if v is not None} if isinstance(given, dict) else given


class Described(_Part):
    name: str = ""
    description: str = ""
    comment: str = ""
    """In the catalog: what the warehouse says."""


class Test(_Part):
    name: str
    namespace: str = ""
    kwargs: dict[str, Any] = {}


class Needs(_Part):
    nodes: list[str] = []


class Node(Described):
    """A model, a seed, a snapshot, a source's table or a test."""

    resource_type: str
    schema_name: str = Field("", alias="schema")
    alias: str = ""
    identifier: str = ""
    source_name: str = ""
    version: str | float = ""
    columns: dict[str, Described] = {}
    compiled_code: str = ""
    depends_on: Needs = Needs()
    test_metadata: Test | None = None
    attached_node: str = ""

    @property
    def relation(self) -> str:
        return self.identifier or self.alias or self.name


class Condition(_Part):
    where_sql_template: str


class Conditions(_Part):
    where_filters: list[Condition] = []


class Input(_Part):
    """A measure or a metric, as a metric uses it."""

    name: str
    alias: str = ""
    filter: Conditions = Conditions()
    fill_nulls_with: int | None = None
    offset_window: Any = None
    offset_to_grain: Any = None


class Formula(_Part):
    measure: Input | None = None
    numerator: Input | None = None
    denominator: Input | None = None
    expr: str = ""
    metrics: list[Input] = []


class Metric(Described):
    label: str = ""
    type: str = ""
    type_params: Formula = Formula()
    filter: Conditions = Conditions()


class Element(_Part):
    """An entity, a dimension or a measure of a semantic model."""

    name: str
    type: str = ""
    expr: str | int = ""
    agg: str = ""
    agg_time_dimension: str = ""
    non_additive_dimension: Any = None

    @property
    def sql(self) -> str:
        return self.name if self.expr == "" else str(self.expr)


class SemanticModel(_Part):
    defaults: dict[str, str | None] = {}
    primary_entity: str = ""
    entities: list[Element] = []
    dimensions: list[Element] = []
    measures: list[Element] = []
    depends_on: Needs = Needs()


class Metadata(_Part):
    dbt_schema_version: str = Field(pattern="/manifest/")
    project_name: str = ""
    adapter_type: str = ""


class Manifest(_Part):
    metadata: Metadata
    nodes: dict[str, Node]
    sources: dict[str, Node] = {}
    metrics: dict[str, Metric] = {}
    semantic_models: dict[str, SemanticModel] = {}

    def meant(self, call: object, among: list[str]) -> str:
        """The node that a call such as `ref('orders')` or `source('shop', 'orders')` names."""
        names = re.findall(r"""(?<![=\w])['"]([^'"]+)['"]""", str(call))
        for key in among:
            node = self.nodes.get(key) or self.sources.get(key)
            is_source = bool(re.search(r"\bsource\s*\(", str(call)))
            if node and names[-1:] == [node.name] and node.source_name == (names[0] if is_source else ""):
                return key
        return ""


class _Catalogued(_Part):
    metadata: Described = Described()
    columns: dict[str, Described] = {}


class _Catalog(_Part):
    nodes: dict[str, _Catalogued] = {}
    sources: dict[str, _Catalogued] = {}


P = TypeVar("P", bound=_Part)


def manifest_in(path: Path) -> Path | None:
    """The manifest of a project's folder, of its `target`, or beside its catalog."""
    if not path.is_dir():
        is_dbt = path.suffix == ".json" and re.search("manifest|^catalog", path.stem)
        return None if not is_dbt else path.with_name("manifest.json") if path.stem == "catalog" else path
    found = next(filter(Path.is_file, (path / "manifest.json", path / "target" / "manifest.json")), None)
    if not found and (path / "dbt_project.yml").exists():
        raise InputError(f"{path} has no target/manifest.json. Run `dbt docs generate` there.")
    return found


def read_manifest(path: Path) -> Manifest:
    """Where the project describes nothing, the catalog's comments stand in."""
    manifest = _read(Manifest, path)
    beside = path.with_name("catalog.json")
    catalog = _read(_Catalog, beside) if beside.exists() else _Catalog()
    for key, listed in (catalog.nodes | catalog.sources).items():
        if node := manifest.nodes.get(key) or manifest.sources.get(key):
            node.description = node.description or listed.metadata.comment
            described = {name.lower(): column for name, column in node.columns.items()}
            for name, column in listed.columns.items():
                own = described.get(name.lower()) or node.columns.setdefault(name, column)
                own.description = own.description or column.comment
    return manifest


def _read(kind: type[P], path: Path) -> P:
    try:
        return kind.model_validate_json(read_text(path))
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        raise InputError(
            f"{path} is not as dbt writes it: {place}{': ' * bool(place)}{fault['msg']}."
        ) from None
