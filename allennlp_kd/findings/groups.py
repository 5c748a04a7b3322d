"""Which group of `kd-shares` a row belongs to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Optional

from allennlp_kd.data import dates
from allennlp_kd.data.cells import tidy
from allennlp_kd.errors import InputError, suggestion
from allennlp_kd.metrics.scores import spelt_alike
from allennlp_kd.tables.headers import header_key


@dataclass
class Column:
    """One `--by`. It collects the cells of all rows first, since some dates are clear only from others."""

    header: str
    period: Optional[str] = None
    name: str = ""
    """Its header in the output."""
    cells: list[str] = field(default_factory=list)
    _places: tuple[dict[str, str], dict[str, str]] = field(default_factory=lambda: ({}, {}))

    @classmethod
    def of(cls, given: str, record: Mapping[str, Any], where: str) -> "Column":
        headers = {header_key(header): header for header in record}
        name, _, period = given.rpartition(":")
        if header_key(given) in headers:
            return cls(headers[header_key(given)])
        if header_key(name) not in headers:
            missing = name if period in dates.PERIODS else given
            raise InputError(f"{where}: there is no column {missing!r}. {suggestion(missing, map(str, record))}")
        if period not in dates.PERIODS:
            raise InputError(f"--by {given}: there is no period {period!r}. {suggestion(period, dates.PERIODS)}")
        return cls(headers[header_key(name)], period)

    def add(self, record: Mapping[str, Any], where: str, labelled: bool) -> bool:
        """Whether the record has this column."""
        alike = (header for header in record if header_key(header) == header_key(self.header))
        header = self.header if self.header in record else next(alike, None)
        self.cells.append(tidy(record.get(header or "")))
        if self.period and self.cells[-1]:
            self._places[labelled].setdefault(self.cells[-1], where)
        return header is not None

    def values(self, corpus_rows: int, order: Optional[str]) -> list[str]:
        """For the rows in the order that they were added, those of the corpus first."""
        if not self.period:
            return spelt_alike(self.cells)
        orders = list(map(dates.order_in, self._places))
        periods = [
            {text: dates.period_of(text, self.period, own or order or other, where) for text, where in places.items()}
            for places, own, other in zip(self._places, orders, reversed(orders), strict=True)
        ]
        return [periods[position >= corpus_rows].get(cell, "") for position, cell in enumerate(self.cells)]


def columns_for(by: Sequence[str], record: Mapping[str, Any], where: str, taken: Sequence[str]) -> list[Column]:
    """Each gets a name that neither another one nor any of `taken` has."""
    columns, names = [Column.of(given, record, where) for given in dict.fromkeys(by)], set(taken)
    for column in columns:
        column.name = f"{column.header}:{column.period or 'group'}" if column.header in names else column.header
        names.add(column.name)
    return columns
