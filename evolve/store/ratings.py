"""A person's verdict on an answer."""

from evolve.store.records import Record


class Rating(Record):
    pass
