"""Reads a run's rows, checks all that can be checked before training, and says what was read."""

from collections.abc import Iterator

from allennlp_kd.errors import InputError
from allennlp_kd.model.scorer import columns_for
from allennlp_kd.plugin.configs.request import Request, method_of, params
from allennlp_kd.plugin.inputs import overview
from allennlp_kd.plugin.inputs.lengths import fitting_length, pairs_to_measure
from allennlp_kd.plugin.inputs.model_overview import of_model
from allennlp_kd.plugin.inputs.reading import Data, read_data
from allennlp_kd.plugin.running import checks
from allennlp_kd.plugin.running.training import pace
from allennlp_kd.plugin.training.teacher import load_teacher
from allennlp_kd.plugin.training.unlabelled import UnlabelledRows, unlabelled_in
from allennlp_kd.settings import type_of
from allennlp_kd.tables.headers import origins_of


def _check_teachers(request: Request, data: Data) -> None:
    settings = request.settings
    if settings.teachers and not method_of(settings).needs_teacher:
        raise InputError(f"The method {type_of(settings.method)} uses no teacher. Use --set teacher=null.")
    for teacher in settings.teachers:
        columns_for(data.task.labels, load_teacher(teacher, request.scorers).labels, teacher)


def _check_unlabelled(request: Request, data: Data) -> None:
    """Draws the rows as the loader of a student would."""
    source = request.vary(teacher="any").config["data_loader"]["unlabelled"]
    UnlabelledRows.from_params(params(source)).rows(data.reader, data.parts, request.settings.seed)


def prepare(request: Request) -> tuple[Request, Data]:
    """Returns the rows, and the request with a value for each setting that is left to them."""
    request, data = read_data(request)
    request = request.vary(**pace(request.settings, len(data.parts["train"])))
    settings = request.settings
    if settings.max_length is None:
        encoders = {settings.encoder, settings.teacher_encoder or settings.encoder}
        request = request.vary(max_length=fitting_length(pairs_to_measure(data.examples, data.reader), encoders))
    checks.check_request(request, data)
    if settings.unlabelled:
        _check_unlabelled(request, data)
    _check_teachers(request, data)
    return request, data


def of_rows(request: Request, data: Data) -> Iterator[str]:
    """Yields a line for each thing that the user should know of the rows."""
    file = request.settings.unlabelled_file
    unlabelled = unlabelled_in(file, data.reader.layout, request.tables) if file else []
    yield from overview.of_files(request.settings.train, data, origins_of(row.where for row in unlabelled))
    yield from (overview.of_part(name, rows) for name, rows in data.parts.items() if rows)
    yield from overview.of_targets(data)
    yield from overview.of_left_out(data)
    given = request.tables.rows(data.reader.layout, str(request.settings.train), "train")
    yield from overview.of_labels(given, data.reader.labels, "labels" in request.given)
    yield from overview.of_contradictions(data.parts["train"])
    for part in data.parts:
        if part != "train":
            yield from overview.of_held_out(part, data)


def checked_lines(request: Request, data: Data) -> list[str]:
    """Builds the request's models once, and returns what the user should know of them and of the rows."""
    lines = list(of_rows(request, data))
    settings = request.settings
    if settings.teacher_encoder and not settings.teachers:
        lines += of_model(data, *checks.trial_model(request.vary(encoder=settings.teacher_encoder), data))
    lines += of_model(data, *checks.trial_model(request, data))
    return list(dict.fromkeys(lines))
