"""The store's tables. A change here needs a migration."""

import sqlalchemy as sa

from evolve.store.jobs import Job
from evolve.store.ratings import Rating
from evolve.store.records import CampaignRecord, Note, ProbeRecord, Question, Record, SourceRecord, Trajectory

metadata = sa.MetaData()


def _records(name: str) -> sa.Table:
    return sa.Table(
        name,
        metadata,
        sa.Column("id", sa.String(200), primary_key=True),
        sa.Column("source", sa.String(200), nullable=False, index=True),
        sa.Column("position", sa.Integer, nullable=False, index=True),
        sa.Column("record", sa.Text, nullable=False),
        sa.Column("revision", sa.Integer, nullable=False, server_default="0", index=True),
    )


RECORDS: dict[type[Record], sa.Table] = {
    SourceRecord: _records("sources"),
    CampaignRecord: _records("campaigns"),
    ProbeRecord: _records("probes"),
    Question: _records("questions"),
    Trajectory: _records("trajectories"),
    Note: _records("notes"),
    Rating: _records("ratings"),
    Job: _records("jobs"),
}

calls = sa.Table(
    "calls",
    metadata,
    sa.Column("key", sa.String(64), primary_key=True),
    sa.Column("payer", sa.String(200), nullable=False, index=True),
    sa.Column("model", sa.Text, nullable=False),
    sa.Column("role", sa.String(20), nullable=False),
    sa.Column("tokens", sa.Integer, nullable=False),
    sa.Column("reply", sa.Text, nullable=False),
)
