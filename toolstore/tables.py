"""The tool store's tables. A change here needs a migration."""

import sqlalchemy as sa

metadata = sa.MetaData()

tools = sa.Table(
    "tools",
    metadata,
    sa.Column("name", sa.String(200), primary_key=True),
    sa.Column("source", sa.String(200), nullable=False),
    sa.Column("signature", sa.String(64), nullable=False, index=True),
    sa.Column("record", sa.Text, nullable=False),
)

versions = sa.Table(
    "tool_versions",
    metadata,
    sa.Column("name", sa.String(200), primary_key=True),
    sa.Column("version", sa.Integer, primary_key=True),
    sa.Column("code", sa.Text, nullable=False),
)

vectors = sa.Table(
    "tool_vectors",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("name", sa.String(200), nullable=False, index=True),
    sa.Column("embedder", sa.Text, nullable=False),
    sa.Column("text", sa.Text, nullable=False),
    sa.Column("vector", sa.LargeBinary, nullable=False),
    sqlite_autoincrement=True,
)
