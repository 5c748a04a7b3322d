"""What the report says of a committee and its student."""

from typing import Optional

import numpy as np

from allennlp_kd.report.formats import Table
from allennlp_kd.report.significance import LEVEL, Bootstrap, paired_bootstrap
from allennlp_kd.report.stored_runs import DataSet, Replicate, Run

NOTABLE_LOSS = 0.03


def _points(score: float) -> str:
    return f"{100 * score:.1f}"


def _range(interval: Optional[tuple[float, float]]) -> str:
    return " to ".join(map(_points, interval)) if interval else "-"


def _test_interval(run: Run) -> tuple[float, float]:
    rows = run.predictions("test")
    return run.result.task.interval(rows.gold, rows.predicted)


def _against_ngrams(data: DataSet, replicate: Replicate, run: Run, part: str) -> Optional[Bootstrap]:
    """None without that baseline, or where it would be compared with itself."""
    members = [member.name for member in replicate.generations[0].result.members or ()]
    if not replicate.linear or (members == ["ngrams"] and run is replicate.generations[0]):
        return None
    rows, theirs = run.predictions(part), np.array(replicate.linear["predicted"][part])
    return paired_bootstrap(data.task.headline_score, rows.gold, [rows.predicted], [theirs])


def members(data: DataSet, replicate: Replicate) -> Table:
    rows = [
        [member.name, f"{member.weight:.2f}", _points(member.validation[data.task.headline]), f"{member.seconds:.0f}"]
        for member in replicate.generations[0].result.members or ()
    ]
    note = "A weight is the member's share of the vote. Each row was scored by models that had not trained on it."
    return Table("members", "Members", ["member", "weight", f"out-of-fold {data.task.headline}", "seconds"], rows, note)


def headline_scores(data: DataSet, replicate: Replicate) -> Table:
    metric, rows = data.task.headline, []
    for number, run in replicate.generations.items():
        name = (f"Student {number}" if number else "The committee") + (", kept" if number == replicate.best else "")
        for part in ("validation", "test")[: 1 + bool(run.result.test)]:
            estimated = number and part == "validation"
            gain = None if estimated else _against_ngrams(data, replicate, run, part)
            compared = (
                [f"{100 * gain.difference:+.1f}", _range((gain.low, gain.high)), f"{gain.p:.3f}"] if gain else ["-"] * 3
            )
            interval = _test_interval(run) if part == "test" else run.result.interval
            basis = "test rows" if part == "test" else "an estimate" if estimated else "out of fold"
            rows.append([name, basis, _points(run.result.scores[part][metric]), _range(interval), *compared])
    headers = ["model", "basis", metric, "95% interval", "gain over n-grams", "its 95% interval", "p"]
    note = (
        f"{metric} is {data.task.definition}, in percent. Intervals and p come from a bootstrap over rows, paired for "
        "the gain. A student's estimate is the committee's score, less what it should lose where the two differ."
    )
    return Table("headline", "Expected scores", headers, rows, note, text_columns=2)


def coders(replicate: Replicate) -> Table:
    headers = [
        "rows with several votes",
        "of them disputed",
        "Krippendorff's alpha",
        "coder with coder",
        "committee with coder",
    ]
    rows = []
    if found := replicate.generations[0].result.coders:
        alpha = "-" if found.alpha is None else f"{found.alpha:.3f}"
        rows = [
            [
                f"{found.rows:,}",
                f"{found.disagreements:,}",
                alpha,
                *map(_points, (found.with_each_other, found.with_model or 0)),
            ]
        ]
    note = (
        "The last two say how often two labels for one row are the same, in percent. The committee's are out of fold."
    )
    return Table("coders", "Coders", headers, rows, note, text_columns=0)


def students(replicate: Replicate) -> Table:
    rows = [
        [
            f"Student {number}" if number else "The committee",
            "-" if run.result.agreement is None else _points(run.result.agreement),
            f"{run.result.parameters / 1e6:.1f}",
            f"{run.result.rows_per_second:.0f}",
        ]
        for number, run in replicate.generations.items()
    ]
    note = (
        "Agreement is the share of unlabelled rows, of those that the student did not train on, that both label alike."
    )
    if any(run.result.made_rows for run in replicate.generations.values()):
        note += (
            " For want of unlabelled rows, these were made from labelled ones, which flatters agreement and estimate."
        )
    headers = ["model", "agreement with the committee", "million parameters", "rows a second"]
    return Table("student", "The student", headers, rows if len(rows) > 1 else [], note)


def cascade(data: DataSet, replicate: Replicate) -> list[tuple[float, float, float]]:
    """For each share of rows that the kept student passes on: that share, rows a second, and the score.

    The score is measured on test rows if there are any, and is otherwise an estimate.
    """
    student, points = replicate.kept, []
    for share, threshold, score in student.result.cascade:
        committee = replicate.generations[0]
        if student.result.test:
            ours, theirs = student.predictions("test"), committee.predictions("test")
            predicted = np.where(ours.probabilities.max(axis=1) < threshold, theirs.predicted, ours.predicted)
            score = data.task.headline_score(ours.gold, predicted)
        # With all rows passed on, one would run the committee alone.
        seconds = (share < 1) / student.result.rows_per_second + share / committee.result.rows_per_second
        points.append((share, 1 / seconds, score))
    return points


def finding(data: DataSet, replicate: Replicate) -> str:
    """The expected score with its interval, and how that compares with n-grams."""
    metric, first, kept = data.task.headline, replicate.generations[0], replicate.kept
    committee, result = first.result, kept.result
    sentences = [
        f"On new rows like the {sum(committee.training_rows.values()):,} labelled ones, expect the "
        f"{'student' if replicate.best else 'committee'} to score {_points(result.validation[metric])} "
        f"(95% interval {_range(result.interval)}) in {metric}, {data.task.definition}."
    ]
    if (coders := committee.coders) and coders.with_model is not None:
        sentences.append(
            f"Two coders agree on {coders.with_each_other:.0%} of rows, and the committee agrees with one coder on "
            f"{coders.with_model:.0%}."
        )
    if replicate.best:
        unseen, speed = "made-up" if result.made_rows else "unseen", result.rows_per_second / committee.rows_per_second
        sentences.append(
            f"That is estimated from its committee, which scores {_points(committee.validation[metric])}. The student "
            f"agrees with it on {result.agreement or 0:.0%} of {unseen} rows, and runs at {speed:.1f} times its speed."
        )
        if committee.validation[metric] - result.validation[metric] > NOTABLE_LOSS:
            sentences.append("If the score matters more than speed, use the committee: gen0/model.tar.gz.")
    part, run = ("test", kept) if result.test else ("validation", first)
    if result.test:
        sentences.append(f"On the test rows it scores {_points(result.test[metric])} ({_range(_test_interval(kept))}).")
    if replicate.linear and (gain := _against_ngrams(data, replicate, run, part)):
        sentences.append(
            f"N-grams score {_points(replicate.linear[part][metric])}{' there' * (part == 'test')}, so "
            f"{'it' if run is kept else 'the committee'} is {_points(abs(gain.difference))} points "
            f"{'ahead' if gain.difference >= 0 else 'behind'}, which is "
            f"{'beyond' if gain.p < LEVEL else 'within'} noise (p = {gain.p:.3f})."
        )
    return " ".join(sentences)


def finding_without_labels(replicate: Replicate) -> str:
    result, name = replicate.kept.result, "student" if replicate.best else "committee"
    said = f"The {name} has had no labels, so its scores are unknown and its probabilities are uncalibrated."
    if result.test:
        score, interval = _points(result.test[result.task.headline]), _range(_test_interval(replicate.kept))
        said += f" Only the test rows give a score: {score} ({interval}) in {result.task.headline}."
    if result.task.kind == "stance":
        said += " For stance, such a model is a way to start labelling, and no result to publish."
    return said
