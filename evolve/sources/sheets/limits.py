"""The largest input that is read."""

from evolve.errors import InputError

LIMITS = {"bytes": 500_000_000, "bytes unpacked": 1_000_000_000, "columns": 2_000, "cells": 30_000_000}


def enforce(what: str, count: int) -> None:
    if count > LIMITS[what]:
        raise InputError(f"it is past the limit of {LIMITS[what]:,} {what}. Split it, or use a database.")
