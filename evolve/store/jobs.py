"""A campaign that the server was asked to run."""

from evolve.store.records import Record


class Job(Record):
    pass
