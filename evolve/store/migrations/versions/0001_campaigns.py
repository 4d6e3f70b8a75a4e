"""Sources, campaigns, probes, questions, trajectories, notes and the cache of calls."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    for name in ("sources", "campaigns", "probes", "questions", "trajectories", "notes"):
        op.create_table(
            name,
            sa.Column("id", sa.String(200), primary_key=True),
            sa.Column("source", sa.String(200), nullable=False, index=True),
            sa.Column("position", sa.Integer, nullable=False, index=True),
            sa.Column("record", sa.Text, nullable=False),
        )
    op.create_table(
        "calls",
        sa.Column("key", sa.String(64), primary_key=True),
        sa.Column("payer", sa.String(200), nullable=False, index=True),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("role", sa.String(20), nullable=False),
        sa.Column("tokens", sa.Integer, nullable=False),
        sa.Column("reply", sa.Text, nullable=False),
    )
