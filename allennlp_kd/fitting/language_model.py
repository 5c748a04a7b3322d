"""A language model's answers in `kd-fit`.

With labels, the committee is first fitted as if there were no answers, in `without_llm/`. The one in `gen0/` adds the
answers to it, and teaches the student. It is never kept, since its scores do not hold for rows that have no answer.
Without labels, `gen0/` only repeats the answers.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from allennlp_kd.data.rows import Row
from allennlp_kd.errors import InputError
from allennlp_kd.fitting.components.pool import FEWEST, Pool
from allennlp_kd.llm.columns import AnswerReader
from allennlp_kd.llm.record import asked_in
from allennlp_kd.llm.stored import HeadAnswers, StoredAnswers, write_answers
from allennlp_kd.plugin.configs.request import Request
from allennlp_kd.plugin.inputs.reading import Data
from allennlp_kd.plugin.running import jobs
from allennlp_kd.settings import Settings
from allennlp_kd.store import runs
from allennlp_kd.store.migrations import ANSWERS_FORMAT
from allennlp_kd.store.runs import Run

ROWS_TO_TEACH_ALONE = 800
"""With this many answered rows, the first student learns from no others, on which its teacher knows less."""


def _reader(settings: Settings, data: Data) -> AnswerReader:
    return AnswerReader(settings.llm_columns or (), data.dataset("train").codebook, settings.label_names)


def is_beside_labels(settings: Settings, data: Data) -> bool:
    """Says whether the run has both answers and labels, and so a committee with the answers and one without."""
    return bool(settings.llm_columns) and data.has_labels


def for_lone_committee(request: Request) -> Request:
    """Returns the request of a committee that teaches no student, and so has no use for answers."""
    if request.settings.llm_columns:
        raise InputError("The setting llm_columns needs a student to teach. Use kd-fit, or leave it out.")
    return request.vary(llm_columns=[])


def settled(request: Request, data: Data, pool: Pool, students: int) -> Request:
    """Returns the request with the choices that follow from the answers. Refuses a run that would keep no model."""
    settings = request.settings
    if not settings.llm_columns:
        return request
    if data.has_labels:
        answered = int(_reader(settings, data).answered(pool.taught).sum())
        if answered < ROWS_TO_TEACH_ALONE or "max_committee_rows" in request.given:
            return request
        return request.vary(max_committee_rows=min(answered, settings.max_committee_rows or answered))

    questions = data.dataset("train").codebook.questions
    for question, column in zip(questions, _reader(settings, data).columns, strict=True):
        if column is None:
            raise InputError(
                f"{settings.first_file} has neither labels nor a language model's answers for the question "
                f"{question.name!r}. Repeat kd-ask with this codebook, or add --set llm_columns=[] for a committee of "
                "pretrained models."
            )
    if pool.real < FEWEST:
        raise InputError(
            f"Without labels, a student needs {FEWEST} distinct rows with an answer in {settings.llm_columns[0]}, "
            f"and there are {pool.real}. Repeat kd-ask with a larger --limit, or label some rows."
        )
    if not students or settings.keep == "committee":
        raise InputError(
            "Without labels, the committee only repeats the language model's answers, and can't label new rows. Leave "
            "out --generations 0 and keep=committee, or add --set llm_columns=[] for a committee of pretrained models."
        )
    if "members" in request.given:
        raise InputError("Without labels, the answers alone teach. Leave members out, or add --set llm_columns=[].")
    member = {"type": "llm", "columns": settings.llm_columns, "label_names": settings.label_names}
    most_rows = settings.max_committee_rows if "max_committee_rows" in request.given else None
    return request.vary(members=[member], max_committee_rows=most_rows, keep="student")


def columns_needed(settings: Settings, data: Data) -> list[str]:
    """Returns the further columns that the committee's members can't do without."""
    return [column for column in data.reader.layout.carried if column not in (settings.llm_columns or ())]


def lines(settings: Settings, data: Data, pool: Pool) -> Iterator[str]:
    """Yields what `kd-fit` says of the answers before it starts."""
    if not settings.llm_columns:
        return
    reader = _reader(settings, data)
    columns = list(filter(None, reader.columns))
    counts = []
    unlabelled = [*pool.reserved, *pool.taught][: pool.real]
    for name, rows in {
        "labelled": data.parts["train"],
        "test": data.parts.get("test"),
        "unlabelled": unlabelled,
    }.items():
        if rows:
            counts.append(f"{reader.answered(rows).sum():,} of {len(rows):,} {name} rows")
    if data.has_labels:
        use = "The committee learns from the labels how far to trust them."
    else:
        use = "They alone teach the student."
    yield (
        f"A language model's answers: the column{'s' * (len(columns) > 1)} {', '.join(columns)}, for "
        f"{', '.join(counts)}. They are model-labelled, and count in no score as labels. {use} The kept model needs no "
        "language model."
    )


def checksums(settings: Settings, data: Data, pool: Pool) -> dict[str, str]:
    """Returns what a job records of the answers, so that it is not recovered with other ones."""
    if not settings.llm_columns:
        return {}
    rows = [*data.parts["train"], *data.parts.get("test", []), *pool.reserved, *pool.taught]
    return {"llm": jobs.checksum([Row(repr(row.cells)) for row in rows])}


def _answered_shares(reader: AnswerReader, data: Data) -> list[float]:
    """Returns, for each head, the share of its labelled rows that have an answer, or of all if it has none."""
    rows = data.dataset("validation")
    by_head = zip(rows.codebook.heads, reader.read(rows), strict=True)
    given = (own.is_given[rows.of_head(head).positions or slice(None)] for head, own in by_head)
    return [float(own.sum() / max(len(own), 1)) for own in given]


def write_record(run: Run, settings: Settings, data: Data) -> None:
    """Stores for the report the answers of the rows that have labels, and how the language model was asked."""
    if not settings.llm_columns or run.llm_file.is_file():
        return
    reader = _reader(settings, data)
    tables = [data.reader.tables[name] for name in dict.fromkeys((settings.train, settings.unlabelled_file)) if name]
    asked = [entry for column in filter(None, reader.columns) for table in tables for entry in asked_in(table, column)]
    heads = [HeadAnswers(share, {}) for share in _answered_shares(reader, data)]
    for part in ("validation", "test"):
        answers = reader.read(data.parts.get(part, []))
        for head, stored, own in zip(data.dataset("train").codebook.heads, heads, answers, strict=True):
            stored.answers[part] = own.named(head.labels)
    write_answers(run, StoredAnswers(ANSWERS_FORMAT, reader.columns, asked, heads))


def _between(without: runs.Scores, with_answers: runs.Scores, share: float) -> runs.Scores:
    return {name: (1 - share) * without[name] + share * score for name, score in with_answers.items()}


def teacher_result(committee_run: Run, settings: Settings, data: Data, rows: Sequence[Row]) -> runs.Result:
    """Returns the committee's result, with the scores that it can expect where as few rows have answers as `rows`."""
    result = committee_run.result()
    if not is_beside_labels(settings, data):
        return result
    plain = committee_run.parent.without_llm.result()
    reader = _reader(settings, data)
    by_head = zip(data.dataset("train").codebook.heads, reader.read(rows), _answered_shares(reader, data), strict=True)
    shares = {
        head.question.name: min(float(own.is_given.mean()) / of_labelled, 1.0) if of_labelled else 1.0
        for head, own, of_labelled in by_head
    }
    result.validation = _between(plain.validation, result.validation, float(np.mean(list(shares.values()))))
    for question, without, share in zip(result.questions, plain.questions, shares.values(), strict=True):
        question.scores = _between(without.scores, question.scores, share)
        for head, plain_head in zip(question.heads, without.heads, strict=True):
            head.scores["validation"] = _between(plain_head.scores["validation"], head.scores["validation"], share)
        if "validation" in question.intervals:
            low, high = np.dot([1 - share, share], [each.intervals["validation"] for each in (without, question)])
            question.intervals["validation"] = (float(low), float(high))
    return result
