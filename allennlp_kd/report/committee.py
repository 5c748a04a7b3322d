"""The tables on a committee and its students. Scores are in percent."""

from typing import Optional

from allennlp_kd.report.formats import ReportTable
from allennlp_kd.report.significance import Bootstrap, paired_bootstrap
from allennlp_kd.report.stored_runs import DataSet, FinishedRun, Replicate

SHARES_SHOWN = (0, 0.1, 0.2, 0.3, 0.5, 1)


def points(score: float) -> str:
    """Returns a score in percent, without the sign of a negative zero."""
    return f"{round(100 * score, 1) + 0:.1f}"


def span(interval: Optional[tuple[float, float]]) -> str:
    return " to ".join(map(points, interval)) if interval else "-"


def model_name(replicate: Replicate, generation: int) -> str:
    if not generation and replicate.stored.without_llm.has_begun:
        return f"The committee {'with' if replicate.best else 'without'} the answers"
    if not generation:
        return "The committee"
    return f"Student {generation}" if len(replicate.generations) > 2 else "The student"


def models(replicate: Replicate) -> list[tuple[str, FinishedRun]]:
    """Returns the name and the run of the committee, of each student, and of a cascade that is kept."""
    named = [(model_name(replicate, generation), run) for generation, run in replicate.generations.items()]
    return [*named, ("The cascade", replicate.cascade)] if replicate.cascade else named


def kept_name(replicate: Replicate) -> str:
    """Returns the name of the model that is kept."""
    return next(name for name, run in models(replicate) if run is replicate.kept)


def mean_over_questions(replicate: Replicate, words: str = " on average over the questions") -> str:
    """Returns the words that mark a score of the whole model as a mean. A lone question needs none."""
    return words if replicate.question_phrase() else ""


def against_ngrams(data: DataSet, replicate: Replicate, run: FinishedRun, part: str) -> Optional[Bootstrap]:
    """Compares a model with the n-gram baseline. Returns None without one, or if the model is that very baseline."""
    names = [member.name for member in replicate.generations[0].result.members or ()]
    by_head = replicate.linear["predicted"].get(part) if replicate.linear else None
    if not by_head or (names == ["ngrams"] and run is replicate.generations[0]):
        return None
    _, rows = run.predictions(part).for_scoring()
    baseline = rows.aligned(by_head)
    return paired_bootstrap(
        data.task.headline_score, rows.gold, [rows.predicted], [baseline], units=rows.units, look=rows.look
    )


def members(data: DataSet, replicate: Replicate) -> ReportTable:
    metric = data.task.headline
    rows = [
        [member.name, f"{100 * member.weight:.0f}", points(member.validation[metric]), f"{member.seconds:.0f}"]
        for member in replicate.generations[0].result.members or ()
        if metric in member.validation
    ]
    note = (
        "A weight is the member's share of the mix, in percent. Out of fold means that each row was scored by models "
        "that were not trained on it."
    )
    if replicate.kept.restricted_to is None:
        note += " Weights and scores are means over the questions."
    return ReportTable("members", "Members", ["member", "weight", f"out-of-fold {metric}", "seconds"], rows, note)


def _score_row(data: DataSet, replicate: Replicate, name: str, run: FinishedRun, part: str) -> list[str]:
    name += ", kept" if run is replicate.kept else ""
    score = points(run.result.scores[part][data.task.headline])
    if part == "validation" and run is not replicate.generations[0]:
        return [name, "an estimate", score, span(run.interval(part)), "-", "-", "-"]
    row = [name, "test rows" if part == "test" else "out of fold", score, span(run.interval(part))]
    gain = against_ngrams(data, replicate, run, part)
    if not gain:
        return [*row, "-", "-", "-"]
    return [*row, f"{100 * gain.difference:+.1f}", span((gain.low, gain.high)), f"{gain.p:.3f}"]


def headline_scores(data: DataSet, replicate: Replicate) -> ReportTable:
    parts = ["validation", "test"] if replicate.kept.result.test else ["validation"]
    rows = [_score_row(data, replicate, name, run, part) for name, run in models(replicate) for part in parts]
    headers = [
        "model",
        "basis",
        data.task.headline,
        "95% interval",
        "gain over the n-gram baseline",
        "its 95% interval",
        "p",
    ]
    note = (
        f"{data.task.explanation} Out of fold means that each labelled row was scored by models that were not trained "
        "on it. The n-gram baseline is logistic regression on word and character n-grams. The intervals treat related "
        "rows, such as repeats of a text, as one cluster."
    )
    if len(replicate.generations) > 1:
        note += " An estimate is the committee's score, moved by what the model should lose or gain where they differ."
    return ReportTable("headline", "Expected scores", headers, rows, note, text_columns=2)


def coders(replicate: Replicate) -> ReportTable:
    """Returns the inter-coder agreement for each of a question's heads."""
    headers = [
        "label",
        "rows with several votes",
        "of them disputed",
        "Krippendorff's ordinal alpha" if replicate.kept.result.task.ordered else "Krippendorff's alpha",
        "coder with coder",
        "committee with coder",
    ]
    rows = []
    for head in replicate.generations[0].question.heads:
        if head.coders:
            counts = [f"{head.coders.rows:,}", f"{head.coders.disagreements:,}"]
            alpha = "-" if head.coders.alpha is None else f"{head.coders.alpha:.3f}"
            agreements = [points(head.coders.with_each_other), points(head.coders.with_model or 0)]
            rows.append([head.label or "", *counts, alpha, *agreements])
    note = "The last two columns are percent agreement. The committee's labels are out of fold."
    return ReportTable("coders", "Coders", headers, rows, note).without_if_blank("label")


def size_and_speed(replicate: Replicate) -> ReportTable:
    rows = []
    for name, run in models(replicate):
        result = run.result
        score = result.validation.get(result.task.headline)
        rows.append(
            [
                name + (", kept" if run is replicate.kept else ""),
                "-" if score is None else points(score),
                "-" if result.agreement is None else points(result.agreement),
                f"{result.parameters / 1e6:.1f}",
                "-" if result.megabytes is None else f"{result.megabytes:,.0f}",
                f"{result.rows_per_second:,.0f}",
            ]
        )
    note = (
        "Agreement is the share of held-out unlabelled rows to which a model gives the committee's label. "
        "Size and speed are those of the archive, on the machine that trained. An ONNX export is smaller and faster."
    )
    if any(run.result.made_rows for run in replicate.generations.values()):
        note += (
            " With too few unlabelled rows, these were generated from labelled ones, so both figures are optimistic."
        )
    note += mean_over_questions(replicate, " Scores and agreement are means over the questions.")
    headers = ["model", "expected score", "agreement with the committee", "million parameters", "MB", "rows a second"]
    return ReportTable("student", "Size and speed", headers, rows, note)


def scores_by_speed(replicate: Replicate) -> list[tuple[str, float, float]]:
    """Returns each model's name, rows a second and expected score."""
    return [
        (name, run.result.rows_per_second, run.result.validation[run.result.task.headline])
        for name, run in models(replicate)
    ]


def cascade(replicate: Replicate) -> tuple[list[tuple[float, float, float]], str]:
    """Returns, for some shares of rows that the kept student passes on: that share, rows a second, and the score.

    It also returns what the score is: measured on test rows, or an estimate.
    """
    student = replicate.generations[replicate.best].result
    scores = student.cascade_on_test or [estimate for _, _, estimate in student.cascade]
    curve = []
    for (share, _, _), score in zip(student.cascade, scores, strict=True):
        seconds = share / replicate.generations[0].result.rows_per_second
        # With all rows passed on, one would run the committee alone.
        if share < 1:
            seconds += 1 / student.rows_per_second
        if share in (*SHARES_SHOWN, replicate.passed_share):
            curve.append((share, 1 / seconds, score))
    return curve, "test score" if student.cascade_on_test else "expected score"
