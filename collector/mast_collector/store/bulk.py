"""Statements on many rows. With a statement for each, the driver would wait for the interpreter lock each time."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import TypeVar

import sqlalchemy as sa

T = TypeVar("T")


def batches(items: Iterable[T], size: int = 500) -> Iterator[list[T]]:
    remaining = iter(items)
    while some := list(islice(remaining, size)):
        yield some


def insert_new(connection: sa.Connection, into: str, rows: Sequence[tuple[object, ...]], at_once: int = 256) -> int:
    """`into` is a table with its columns. Returns how many rows were new.

    A prepared statement keeps a copy of its last values, so large rows go fewer `at_once`.
    """
    return sum(
        connection.exec_driver_sql(f"INSERT INTO {into} {values} ON CONFLICT DO NOTHING", parameters).rowcount
        for values, parameters in as_values(connection, rows, at_once)
    )


def as_values(
    connection: sa.Connection, rows: Sequence[tuple[object, ...]], at_once: int = 256
) -> Iterator[tuple[str, tuple[object, ...]]]:
    """`VALUES` clauses for all the rows, each with its parameters."""
    mark = "?" if connection.dialect.paramstyle == "qmark" else "%s"
    done = 0
    while left := len(rows) - done:
        count = min(at_once, 1 << (left.bit_length() - 1))  # few shapes, so that each stays prepared
        values = ", ".join([f"({', '.join([mark] * len(rows[0]))})"] * count)
        yield f"VALUES {values}", tuple(chain.from_iterable(rows[done : done + count]))
        done += count
