"""People's ratings, and the server's campaigns."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    for name in ("ratings", "jobs"):
        op.create_table(
            name,
            sa.Column("id", sa.String(200), primary_key=True),
            sa.Column("source", sa.String(200), nullable=False, index=True),
            sa.Column("position", sa.Integer, nullable=False, index=True),
            sa.Column("record", sa.Text, nullable=False),
        )
