"""The forms in which a note runs. A note that has one is knowledge, and every path obeys it."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field


class Meaning(BaseModel):
    """What a column holds, or what a table is if no column is named."""

    form: Literal["meaning"] = "meaning"
    table: str
    column: str = ""
    label: str = ""
    """What people call it, in a few plain words."""
    description: str = ""
    unit: str = ""
    synonyms: list[str] = []
    codes: dict[str, str] = {}
    """What each stored value stands for. A column that has codes is never summed."""
    values: list[str] = []
    """The values that it may hold. A question can name one that no row has yet."""


class Rewrite(BaseModel):
    """A column as people think of it: mended, converted or derived. It keeps each row once."""

    form: Literal["rewrite"] = "rewrite"
    table: str
    column: str
    """It is added to the table if the table has none of this name."""
    sql: str
    """An expression over the table's columns, in the source's dialect."""
    replaces: str = ""
    """A column of another name that is then no longer shown, as an amount in cents."""
    unit: str = ""
    """Of the values that it gives."""
    lossless: bool = False
    """It gives NULL only for a placeholder, so any other value that it cannot read puts answers in doubt."""


class Filter(BaseModel):
    """The rows of a table that count."""

    form: Literal["filter"] = "filter"
    table: str
    sql: str
    """A condition over the table's columns, which the rows that are kept meet."""
    cascades: bool = False
    """Whether the rows that refer to a row that is left out are left out too."""


class DerivedTable(BaseModel):
    """A table that the source does not hold: the items of lists as rows, or a named set."""

    form: Literal["table"] = "table"
    name: str
    sql: str
    """A query over the source's tables, as the other notes show them."""
    refers: dict[str, tuple[str, str]] = {}
    """Each of its columns that refers to a row elsewhere, with that row's table and column."""
    splits: str = ""
    """The column of the table that it refers to whose lists it holds the items of."""


class Definition(BaseModel):
    """A named measure or set, as a stored tool with parameters."""

    form: Literal["definition"] = "definition"
    tool: str
    needs: list[str] = []
    """The ids of the notes that it rests on."""


class Key(BaseModel):
    """The columns that tell a table's rows apart, where the source declares none."""

    form: Literal["key"] = "key"
    table: str
    columns: list[str] = Field(min_length=1)


class Reference(BaseModel):
    """A join that the source does not declare: each row of the table refers to one row of the target."""

    form: Literal["join"] = "join"
    table: str
    columns: list[str] = Field(min_length=1)
    target: str
    target_columns: list[str]


Form = Annotated[
    Meaning | Rewrite | Filter | DerivedTable | Definition | Key | Reference, Field(discriminator="form")
]


class Citation(BaseModel):
    """The sentence that a note was made from."""

    origin: str
    """A document's name, a file's name, or the id of the owner's note."""
    sentence: str
