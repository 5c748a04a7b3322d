"""`kd-ask` from top to bottom: read the rows, say what will be sent, ask for what is missing, and add the answers."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Optional

from allennlp_kd.data import provenance
from allennlp_kd.data.codebook import Codebook
from allennlp_kd.errors import InputError
from allennlp_kd.llm import client, record
from allennlp_kd.llm.cache import AnswerCache, Query, Received
from allennlp_kd.llm.columns import NO_LABEL_APPLIES, answer_header, columns_among, probability_header
from allennlp_kd.llm.prompts import Prompt
from allennlp_kd.llm.replies import OUTSIDE, REFUSED, ModelAnswer
from allennlp_kd.llm.sending import Delivery, Sender
from allennlp_kd.llm.table import AskedRows
from allennlp_kd.predict.files import Options
from allennlp_kd.tables.table import Table

logger = logging.getLogger(__name__)

WORKERS = 4
MOST_WORKERS = 256
TIMEOUT = 120.0


@dataclass(frozen=True)
class Asking:
    """
    Whom to ask, and how much.

    # Parameters

    url : `str`
        The server's address.
    model : `str`
        The model's name there.
    limit : `Optional[int]`, optional (default = `None`)
        The most texts to ask about. Labelled ones come first, and the others are drawn at random.
    workers : `int`, optional (default = `4`)
        How many requests may be under way at once.
    timeout : `float`, optional (default = `120.0`)
        How many seconds to wait for one reply.
    refresh : `bool`, optional (default = `False`)
        Whether to ask again where the cache has an answer.
    """

    url: str
    model: str
    limit: Optional[int] = None
    workers: int = WORKERS
    timeout: float = TIMEOUT
    refresh: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "url", client.checked_url(self.url))
        if not self.model.strip():
            raise InputError("--model is empty. Give the model's name on the server.")
        if self.limit is not None and self.limit < 1:
            raise InputError(f"--limit is {self.limit}, and must be 1 or more.")
        if not 1 <= self.workers <= MOST_WORKERS:
            raise InputError(f"--workers is {self.workers}, and must be from 1 to {MOST_WORKERS}.")
        if not 0 < self.timeout <= 24 * 3600:
            raise InputError(f"--timeout is {self.timeout:g}, and must be a number of seconds above 0, up to a day.")


@dataclass(frozen=True)
class _Column:
    """One question's answers, by the message that holds a row's texts."""

    prompt: Prompt
    answers: Mapping[str, ModelAnswer]
    asked: record.Asked

    def headers(self) -> list[str]:
        has_probabilities = any(answer.probabilities for answer in self.answers.values())
        labels = self.prompt.question.labels if has_probabilities else ()
        return [self.asked.column, *(probability_header(self.asked.column, label) for label in labels)]

    def cells(self, message: Optional[str]) -> dict[str, Any]:
        answer = self.answers.get(message or "", ModelAnswer())
        cells: dict[str, Any] = {}
        if answer.labels is not None:
            cells[self.asked.column] = ";".join(answer.labels) or NO_LABEL_APPLIES
        for label, probability in (answer.probabilities or {}).items():
            cells[probability_header(self.asked.column, label)] = round(probability, 6)
        return cells


class Answered:
    """
    A table with a language model's answers.

    # Parameters

    table : `AskedRows`
        The user's rows.
    columns : `Sequence[_Column]`
        Each question's answers.
    """

    def __init__(self, table: AskedRows, columns: Sequence[_Column]) -> None:
        self.table = table
        self._columns = columns
        self.record = record.AskRecord(record.FORMAT, [column.asked for column in columns])
        self.added = [header for column in columns for header in column.headers()]
        """The headers of the columns that are added."""
        self.replaced = [header for column in columns for header in columns_among(table.headers, column.asked.column)]
        """The headers of the table's columns of earlier answers, which give way to the new ones."""

    def records(self) -> Iterator[dict[str, Any]]:
        """Yields the user's records with the answers added. A row that was not asked about gets blanks."""
        for cells, message in self.table:
            answers = dict.fromkeys(self.added)
            for column in self._columns:
                answers |= column.cells(message)
            yield {header: cell for header, cell in cells.items() if header not in self.replaced} | answers

    def lines(self) -> Iterator[str]:
        """Yields, for each question, how many texts have an answer and why the others have none."""
        for column in self._columns:
            asked = column.asked
            blanks = "".join(f"; {count:,} {reason}" for reason, count in asked.blanks.items())
            probabilities = "with" if len(column.headers()) > 1 else "without"
            line = f"{asked.column}: {asked.answered:,} texts have an answer, {probabilities} probabilities{blanks}."
            yield f"{line} Those are left blank." if blanks else line


class Plan:
    """
    What will be asked about a table.

    # Parameters

    file : `Table`
        A table, a folder or a pattern.
    codebook : `Codebook`
        The questions.
    asking : `Asking`
        Whom to ask, and how much.
    options : `Options`
        How to read the file.
    """

    def __init__(self, file: Table, codebook: Codebook, asking: Asking, options: Options) -> None:
        self.asking = asking
        self.table = AskedRows(file, codebook, options)
        self.prompts = [Prompt(question, self.table.layout.names[0]) for question in codebook.questions]
        self.messages = self.table.messages(asking.limit)
        self._requests = {
            prompt: [Query(asking.model, prompt, message) for message in self.messages] for prompt in self.prompts
        }

    def _all_requests(self) -> list[Query]:
        return [request for requests in self._requests.values() for request in requests]

    def _missing(self, cached: Mapping[Query, Received]) -> list[Query]:
        return [request for request in self._all_requests() if self.asking.refresh or request not in cached]

    def _header(self, prompt: Prompt) -> str:
        return answer_header(prompt.question.name if len(self.prompts) > 1 else None)

    def _of_rows(self) -> Iterator[str]:
        table = self.table
        yield from table.lines()
        yield f"Rows: {table.rows:,}, with {table.texts:,} different texts, of which {table.labelled:,} have a label."
        if table.blank:
            yield f"{table.blank:,} row(s) have no text, and are not asked about."
        if len(self.messages) < table.labelled:
            yield f"The limit takes {len(self.messages):,} of the labelled texts, at random."
        elif len(self.messages) < table.texts:
            yield f"The limit takes the labelled texts, and {len(self.messages) - table.labelled:,} others at random."
        for prompt in self.prompts:
            if columns_among(table.headers, self._header(prompt)):
                yield f"The table has a column {self._header(prompt)}. In the output, the new answers replace it."

    def _of_requests(self, missing: Sequence[Query], verb: str) -> Iterator[str]:
        cached = len(self.messages) * len(self.prompts) - len(missing)
        if cached:
            yield f"{cached:,} answers from this server are in {AnswerCache.store.path}. --refresh asks for them again."
        if not missing:
            yield f"There are 0 requests to send to {self.asking.url}."
            return
        place = "on this machine" if client.is_local(self.asking.url) else "outside this machine"
        key = f", with the key in {client.KEY_VARIABLE}" if client.has_key() else ""
        sent = sum(request.prompt.tokens_sent(request.message) for request in missing)
        received = sum(request.prompt.tokens_received for request in missing)
        texts = len({request.message for request in missing})
        first, second = self.table.layout.names
        yield (
            f"{texts:,} texts {verb} go to {self.asking.model} at {self.asking.url}, which is {place}{key}. That is "
            f"{len(missing):,} requests, with about {sent:,} tokens in and {received:,} out. Of a row, only its "
            f"{first} and any {second} are sent."
        )

    def preview(self) -> list[str]:
        """Returns what would be sent, with each question's prompt for the first text. It sends and writes nothing."""
        cached = AnswerCache(self.asking.url).answers(self._all_requests())
        lines = [*self._of_rows(), *self._of_requests(self._missing(cached), "would")]
        for prompt in self.prompts:
            lines += ["", f"The prompt for {prompt.question.name}:", "", prompt.instructions, "", self.messages[0]]
        return lines

    def _column(self, prompt: Prompt, outcomes: Mapping[Query, Delivery]) -> _Column:
        requests = self._requests[prompt]
        answers = {request.message: outcomes[request].answer for request in requests}
        received = [received for request in requests if (received := outcomes[request].received)]
        blanks = Counter(answer.blank for answer in answers.values() if answer.blank)
        causes = {outcomes[request].answer.blank: outcomes[request].cause for request in requests}
        for reason, count in blanks.items():
            if reason not in (OUTSIDE, REFUSED):
                logger.warning("%d requests %s, and the next run sends only those. %s", count, reason, causes[reason])
            elif reason == OUTSIDE and causes[reason]:
                logger.info("For %s, some texts %s. %s", prompt.question.name, reason, causes[reason])
        if blanks.total() == len(answers):
            raise InputError(f"No text has an answer to {prompt.question.name!r}. To ask again, add --refresh.")
        asked = record.Asked(
            column=self._header(prompt),
            model=self.asking.model,
            served_as=sorted({one.served_as for one in received} - {""}),
            urls=sorted({one.url for one in received}),
            prompt=prompt.instructions,
            first_date=min(one.date for one in received),
            last_date=max(one.date for one in received),
            answered=len(answers) - blanks.total(),
            blanks=dict(blanks),
        )
        return _Column(prompt, answers, asked)

    def _outdated(self, cached: Mapping[Query, Received], first: Received) -> list[Query]:
        """Returns the requests whose `cached` answers give way, now that the server has given its `first` answer."""
        names = {received.served_as for received in cached.values()} - {""}
        is_another = bool(names and first.served_as) and first.served_as not in names
        if is_another and not self.asking.refresh:
            logger.warning(
                "%s now answers as %s, and no longer as %s. So the texts that it answered then are sent again.",
                *(self.asking.model, first.served_as, " or ".join(sorted(names))),
            )
        return list(cached) if is_another or self.asking.refresh else []

    def _outcomes(self, server: client.Server, cache: AnswerCache) -> dict[Query, Delivery]:
        cached = cache.answers(self._all_requests())
        provenance.say([*self._of_rows(), *self._of_requests(self._missing(cached), "will")])
        sender = Sender(server, cache, self._all_requests())
        for prompt in self.prompts:
            missing = [request for request in self._missing(cached) if request.prompt == prompt]
            earlier = {request: cached[request] for request in self._requests[prompt] if request in cached}
            has_answers = any(received.answer.blank is None for received in earlier.values())
            first = sender.try_out(missing, has_answers and not self.asking.refresh)
            # Only a server that works makes us forget what it said before. A run that is stopped then mixes nothing.
            outdated = self._outdated(earlier, first) if first else []
            kept = {request for request, outcome in sender.outcomes.items() if outcome.received}
            cache.note(dict.fromkeys(set(outdated) - kept))
            for request in outdated:
                del cached[request]
        sender.send(self._missing(cached), self.asking.workers)
        return {request: Delivery(one.answer, received=one) for request, one in cached.items()} | sender.outcomes

    def run(self) -> Answered:
        """Says what is sent and where, asks for the answers that the cache lacks, and returns them all."""
        asking = self.asking
        AnswerCache.store.require_writable()
        with closing(client.Server(asking.url, asking.model, asking.timeout)) as server:
            cache = AnswerCache(asking.url, server.identity())
            cache.upgrade(self._all_requests())
            outcomes = self._outcomes(server, cache)
        return Answered(self.table, [self._column(prompt, outcomes) for prompt in self.prompts])
