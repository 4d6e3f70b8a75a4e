"""Each record says when it was last saved, so that a process can read only what has changed."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    for name in ("sources", "campaigns", "probes", "questions", "trajectories", "notes", "ratings", "jobs"):
        op.add_column(name, sa.Column("revision", sa.Integer, nullable=False, server_default="0"))
        op.execute(f"UPDATE {name} SET revision = position")
        op.create_index(f"ix_{name}_revision", name, ["revision"])
