"""From files and folders to the rows of their parts."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress, islice
from typing import Any, Optional

from more_itertools import spy

from allennlp_kd.data import hints
from allennlp_kd.data.answers import ANSWERED_AT, LEFT_OUT, left_out_as
from allennlp_kd.data.blank_answers import settle_blanks
from allennlp_kd.data.blind_sheets import refuse_uncoded_sample, with_sample_joined
from allennlp_kd.data.cells import tidy
from allennlp_kd.data.coded_rows import CodedRow, settle_lists, with_labels_joined
from allennlp_kd.data.items import REPLACED, as_answers
from allennlp_kd.data.parts import files_in_part, parts_marked, rows_in_part
from allennlp_kd.data.question_columns import require_columns
from allennlp_kd.data.record_layout import MissingText, RecordLayout
from allennlp_kd.data.reviewed import Records, as_reviewed
from allennlp_kd.data.roles import by_key
from allennlp_kd.data.rows import Row
from allennlp_kd.data.second_codes import refuse_second_codes
from allennlp_kd.data.second_look import with_sheets_joined
from allennlp_kd.errors import InputError, suggestion
from allennlp_kd.tables.headers import Place, Record, header_key, is_blank, origins_of
from allennlp_kd.tables.sheets import REVIEW_ROW
from allennlp_kd.tables.table import Table, TableSource

logger = logging.getLogger(__name__)

RECORDS_TO_SURVEY = 1000


@dataclass(frozen=True)
class Layout(RecordLayout):
    """Reads text pairs from a path or a `Table`. It takes the parameters of `RecordLayout`."""

    def records(self, path: TableSource, part: Optional[str] = None) -> Iterator[tuple[dict[str, Any], Row]]:
        """Yields each of the user's records with its row. Unless labels are read, none is read before it is needed."""
        if part is None and not self.labelled:
            return (pair for file in files_in_part(path, None) for pair in self._file_records(file))
        if part is None:
            return iter(as_answers([self._kept_records(file) for file in files_in_part(path, None)]))
        table = Table.of(path)
        pairs = self._labelled_records(files_in_part(table, part), is_training=part == "train")
        marks = [(self._mark(cells, row.where), row.where) for cells, row in pairs]
        marked = parts_marked(table, [mark for mark, _ in marks])
        for origin in origins_of(row.where for _, row in pairs):
            origin.parts = marked
        return compress(pairs, rows_in_part(marks, part, table))

    def cells(self, path: TableSource) -> Iterator[Record]:
        """Yields the user's records with their places, and makes no rows of them."""
        return (record for file in files_in_part(path, None) for record in self._table(file))

    def plain_records(self, path: TableSource, part: Optional[str] = None) -> Records:
        """Returns the rows with plain records, which give the same rows when they are saved as one table."""
        if part is None:
            pairs = as_answers([self._kept_records(file) for file in files_in_part(path, None)])
        else:
            pairs = list(self.records(path, part))
        return [(self._standing_alone(dict(self.plain(cells, row.where)), row), row) for cells, row in pairs]

    def _standing_alone(self, cells: dict[str, Any], row: Row) -> dict[str, Any]:
        """Adds to a plain record what only its file's name, or its place among the others, has told."""
        roles = self.roles_in(cells)
        if row.coder:
            cells.setdefault(roles.get("coder", "coder"), row.coder)
        if row.withheld == REPLACED and not is_blank(cells.get(roles.get("label", ""))):
            cells |= left_out_as(REPLACED, roles["label"], cells[roles["label"]])
        return cells

    def _mark(self, record: Mapping[str, Any], where: str) -> str:
        record = self.plain(record, where)
        header = self._headers_by_role(record, where).get("set")
        return "" if header is None else tidy(record[header])

    def _kept_records(self, file: Table) -> Records:
        """Returns a file's records, without those that have no text where one is needed. Those are counted."""
        try:
            pairs = list(self._file_records(file))
        except MissingText:
            if any(row.first for _, row in replace(self, allow_blank=True)._file_records(file)):
                raise
            raise self._without_texts(file) from None
        if self.labelled:
            pairs = as_reviewed(pairs, self._answers.reviewed, labels_are_listed=bool(self.codebook))
            self._refuse_second_codes(pairs)
        kept = []
        for cells, row in pairs:
            if row.first or self.allow_blank:
                kept.append((cells, row))
            elif isinstance(row.where, Place):
                written = self._fields(self.plain(cells), row.where)[self.names[0]]
                row.where.origin.skipped["with a deleted text" if tidy(written) else "empty"] += 1
        if not kept:
            raise self._without_texts(file)
        return kept

    def _without_texts(self, file: Table) -> InputError:
        role = self.names[0]
        cells, where = next(self._table(file))
        record = self.plain(cells, where)
        return InputError(f"{file}: {hints.blank_column(role, self.roles_in(record)[role], record)}")

    def _refuse_second_codes(self, pairs: Records) -> None:
        records = [(cells, row.where) for cells, row in pairs if not row.has_votes]
        by_question = self.answer_columns(records[0][0] if records else {})
        named = [*self.coders, *self.carried, *(header for _, header in self.columns)]
        used = set(map(header_key, [*named, *(question.name for question in by_question)]))
        for question, columns in by_question.items():
            if columns.lists and not question.several:
                refuse_second_codes(records, columns.lists[0], question, used)

    def _labelled_records(self, files: Sequence[Table], is_training: bool) -> Records:
        """Returns the records of files that must each have labels, and every column that a setting names."""
        layout = replace(self, labelled=True)
        by_file = []
        for file in files:
            pairs = layout._kept_records(file)
            records = [layout.plain(cells, row.where) for cells, row in pairs]
            # A JSON record leaves out the keys that it has no value for.
            headers = dict.fromkeys(header for record in records for header in record)
            where = pairs[0][1].where
            self._require_named_columns(headers, where, is_training)
            has_labels = any(row.label or row.withheld for _, row in pairs)
            if len(files) == 1 and not has_labels:
                refuse_uncoded_sample(file)
            label_header = next(iter(self.candidates("label", headers)), None)
            if self.codebook:
                objects = [*records, *self._roles.coder_columns(tuple(headers)).values()]
                answered = {answer.question for _, row in pairs for answer in row.answers}
                require_columns(self.codebook, objects, label_header, answered, where, is_training)
            elif not (has_labels or label_header):
                taken = self.roles_in(records[0]).values()
                advice = hints.for_label(records, taken, others=not is_training or len(files) > 1)
                if is_training:
                    advice = f"{hints.for_corpus(file.name)} {advice}"
                raise self._no_column("label", headers, where, advice)
            by_file.append(pairs)
        return as_answers(by_file)

    def rows(self, path: TableSource, part: Optional[str] = None) -> list[Row]:
        """Returns the rows at `path` or, with `part`, its labelled rows of that part."""
        return [row for _, row in self.records(path, part)]

    def held_out_rows(self, path: TableSource, wanted: Sequence[str]) -> list[Row]:
        """Returns all rows or, where a `set` column or a folder's names mark several parts, the first `wanted` one."""
        pairs = list(replace(self, labelled=True).records(path))
        if not any(row.label or row.withheld for _, row in pairs):
            record, row = pairs[0]
            headers = self.plain(record, row.where)
            if self.codebook:
                require_columns(self.codebook, [headers], self.roles_in(headers).get("label"), (), row.where, False)
            elif not self.candidates("label", headers):
                raise self._no_column("label", headers, row.where, "Rename the one that holds the labels 'label'.")
        marked = parts_marked(Table.of(path), [self._mark(cells, row.where) for cells, row in pairs])
        if not marked:
            return [row for _, row in pairs]
        part = next(part for part in wanted if part in marked)
        rows = self.rows(path, part)
        logger.warning(
            "%s holds several parts. Only its %d %s rows, of %d, are used.", path, len(rows), part, len(pairs)
        )
        return rows

    def first_records(self, path: TableSource, part: Optional[str], count: int = 20) -> list[dict[str, Any]]:
        """Returns the first plain records of the first file."""
        table = replace(self, labelled=bool(part))._table(files_in_part(path, part)[0])
        return [dict(self.plain(cells, where)) for cells, where in islice(table, count)]

    def only_answer_column(self, path: TableSource) -> Optional[str]:
        """Returns the one column of a tool's export that can hold its answers, if no header says which does."""
        if "label" in dict(self.columns) or self.coders:
            return None
        table = replace(self, labelled=True)._table(files_in_part(path, "train")[0])
        headers: dict[str, None] = {}
        for cells, where in islice(table, RECORDS_TO_SURVEY):
            plain = self.plain(cells, where)
            if plain is cells:
                return None
            headers |= dict.fromkeys(plain)
        roles = self.roles_in(headers)
        unused = [header for header in headers if header not in (*roles.values(), ANSWERED_AT, LEFT_OUT)]
        return unused[0] if "label" not in roles and "coder" in roles and len(unused) == 1 else None

    def _file_records(self, file: Table) -> Iterator[tuple[dict[str, Any], Row]]:
        return ((cells, self.row(cells, where)) for cells, where in self._settled_table(file))

    def _settled_table(self, file: Table) -> Iterable[Record]:
        """Returns a file's records. Answers with several labels are completed by what only the whole table shows."""
        if not (self.labelled and any(question.several for question in self._answers.codebook.questions)):
            return self._joined_table(file)
        rows = []
        for record in self._joined_table(file):
            cells = dict(self.plain(*record))
            rows.append(CodedRow(record, cells, self._headers_by_role(cells, record.where), self._answers))
        settle_lists(rows)
        rows = with_labels_joined(rows)
        settle_blanks(rows)
        return [row.record for row in rows]

    def _joined_table(self, file: Table) -> Iterable[Record]:
        """Returns a file's records, with what a blind sheet does not show of them."""
        first, records = spy(self._table(file))
        if not (self.labelled and first and self.plain(*first[0]) is first[0].cells):
            return records
        roles = self._headers_by_role(*first[0])
        if "id" in roles and self.names[0] in roles:
            return with_sample_joined(file, list(records), roles, self.names[0])
        return records

    def _table(self, file: Table) -> Iterator[Record]:
        roles = [self.names[0], "label", self.names[1]] if self.labelled else self.names
        needed = [set(self._roles.keys(role)) for role in roles]
        records = file.records(self._roles.known, self.encoding, self.sheet, needed)
        for record in islice(records, 1):
            is_review = isinstance(record.cells, dict) and REVIEW_ROW in record.cells
            yield from with_sheets_joined(chain([record], records)) if is_review else [record]
        yield from records

    def _require_named_columns(self, record: Mapping[str, Any], where: str, is_training: bool) -> None:
        """A misspelt column would otherwise be left out of training, or give way to a usual one, without a word."""
        present = by_key(tuple(record))
        for role, count in Counter(role for role, _ in self.columns).items():
            has_one = any(header_key(header) in present for header in self._roles.named(role))
            if not has_one and (is_training or count > 1):
                raise self._no_column(role, record, where, hints.for_training(role))
        of_questions = self._roles.coder_columns(tuple(record))
        coders = [coder for coder in self.coders if coder not in of_questions]
        for name in filter(None, (*coders, self.split_by)) if is_training else ():
            if header_key(name) not in present:
                raise InputError(f"{where}: there is no column {name!r}. {suggestion(name, map(str, record))}")
