"""What `kd-fit` found, in a few sentences for someone who has read neither paper."""

from collections.abc import Iterator

import numpy as np

from allennlp_kd.report import labels, language_model
from allennlp_kd.report.committee import against_ngrams, mean_over_questions, points, span
from allennlp_kd.report.predictions import is_scored
from allennlp_kd.report.significance import LEVEL
from allennlp_kd.report.stored_runs import DataSet, Replicate
from allennlp_kd.store.runs import Scores

NOTABLE_LOSS = 0.03


def _kept_name(replicate: Replicate) -> str:
    if replicate.cascade:
        return "cascade"
    return "student" if replicate.best else "committee"


def _of_expected_score(data: DataSet, replicate: Replicate) -> Iterator[str]:
    kept = replicate.kept.result
    name = _kept_name(replicate)
    if kept.labels_given == 1:
        yield f"The {name} gives one label to every row, so it has learnt nothing. Label more, or check the labels."
    interval = f" (95% interval {span(kept.interval)})" if kept.interval else ""
    yield (
        f"On new rows like the {replicate.kept.labelled_rows:,} labelled ones, expect the {name} to score "
        f"{points(kept.validation[data.task.headline])}%{interval}. "
        f"That is {data.task.definition}, which the tables call {data.task.headline}."
    )
    if replicate.best:
        score = replicate.generations[0].result.validation[data.task.headline]
        yield f"The score is estimated from the committee's {points(score)}%."


def _of_coders(replicate: Replicate) -> Iterator[str]:
    heads = replicate.generations[0].question.heads
    coders = [head.coders for head in filter(is_scored, heads) if head.coders and head.coders.with_model is not None]
    if coders:
        with_each_other = np.mean([each.with_each_other for each in coders])
        with_model = np.mean([each.with_model or 0 for each in coders])
        yield (
            f"Two coders agree on {with_each_other:.0%} of rows{', label by label' if heads[0].label else ''}, and the "
            f"committee agrees with one coder on {with_model:.0%}."
        )


def _of_kept_student(replicate: Replicate) -> Iterator[str]:
    committee = replicate.generations[0].result
    student = replicate.kept.result
    metric = student.task.headline
    yield (
        f"The student agrees with its committee on {student.agreement or 0:.0%} of "
        f"{'synthetic' if student.made_rows else 'held-out'} rows{mean_over_questions(replicate)}, and runs at "
        f"{student.rows_per_second / committee.rows_per_second:.1f} times its speed."
    )
    if committee.validation[metric] - student.validation[metric] > NOTABLE_LOSS:
        yield "If the score matters more than speed, use the committee: gen0/model.tar.gz."


def _of_kept_cascade(replicate: Replicate) -> Iterator[str]:
    committee = replicate.generations[0].result
    student = replicate.generations[replicate.best].result
    yield (
        f"The cascade's student passes the {replicate.passed_share:.0%} of rows that it is least sure of to the "
        f"committee, and the two run at {replicate.kept.result.rows_per_second / committee.rows_per_second:.1f} times "
        f"the committee's speed. The student alone, gen{replicate.best}/model.tar.gz, is expected to score "
        f"{points(student.validation[student.task.headline])}%{mean_over_questions(replicate)}, at "
        f"{student.rows_per_second / committee.rows_per_second:.1f} times that speed."
    )


def _of_other_students(replicate: Replicate) -> Iterator[str]:
    metric = replicate.kept.result.task.headline
    students = {number: run.result for number, run in replicate.generations.items() if number}
    if not students:
        return
    number = max(students, key=lambda number: students[number].validation[metric])
    best = students[number]
    if best.labels_given == 1:
        yield "Its student gives one label to every row, and is not kept."
    else:
        yield (
            f"Its student, gen{number}/model.tar.gz, is not kept. That one is expected to score "
            f"{points(best.validation[metric])}%{mean_over_questions(replicate)}, at "
            f"{best.rows_per_second / replicate.kept.result.rows_per_second:.1f} times the speed."
        )


def _of_baseline(data: DataSet, replicate: Replicate) -> Iterator[str]:
    part = "test" if replicate.kept.result.test else "validation"
    run = replicate.scored_on(part)
    if not (replicate.linear and replicate.linear[part]):
        return
    sentence = f"The n-gram baseline scores {points(replicate.linear[part][data.task.headline])}%"
    sentence += " there" if part == "test" else ""
    gain = against_ngrams(data, replicate, run, part)
    if gain and points(gain.difference) == points(0):
        yield f"{sentence} too."
    elif gain:
        name = "the committee" if run is replicate.generations[0] else f"the {_kept_name(replicate)}"
        direction = "ahead" if gain.difference >= 0 else "behind"
        yield (
            f"{sentence}, so {name} is {points(abs(gain.difference))} points {direction}"
            f", which is {'' if gain.p < LEVEL else 'not '}statistically significant (p = {gain.p:.3f})."
        )
    elif not replicate.linear["predicted"]:
        yield f"{sentence}."


def against_commonest_label(scores: Scores, name: str) -> Iterator[str]:
    """Yields a sentence on the model called `name` if its `scores` are worse than those of one constant answer."""
    if scores.get("accuracy", 1) < scores.get("majority_accuracy", 0):
        yield (
            f"{name} is right on {points(scores['accuracy'])}% of rows, which is worse than always giving the "
            f"commonest label ({points(scores['majority_accuracy'])}%)."
        )


def _with_score(data: DataSet, replicate: Replicate) -> Iterator[str]:
    yield from (*_of_expected_score(data, replicate), *labels.findings(data, replicate), *_of_coders(replicate))
    kept = replicate.kept.result
    if kept.test:
        score = points(kept.test[data.task.headline])
        interval = span(replicate.kept.interval("test"))
        yield f"On the test rows the {_kept_name(replicate)} scores {score}% ({interval})."
    yield from against_commonest_label(kept.test or kept.validation, "The model that is kept")
    yield from _of_baseline(data, replicate)
    yield from language_model.sentences(replicate)


def _without_score(replicate: Replicate) -> Iterator[str]:
    result = replicate.kept.result
    if replicate.kept.whole.validation:
        yield f"There is no expected score: too few rows have each label ({replicate.kept.labelled_rows:,} in all)."
    if result.test:
        score = points(result.test[result.task.headline])
        interval = span(replicate.kept.interval("test"))
        yield f"Only the test rows give a score: {score}% ({interval}), which is {result.task.definition}."
        yield from against_commonest_label(result.test, "It")


def of_question(data: DataSet, replicate: Replicate) -> str:
    """Gives one question's expected score with its interval, and how that compares with the n-gram baseline."""
    return " ".join(_with_score(data, replicate) if replicate.kept.result.validation else _without_score(replicate))


def of_student(replicate: Replicate) -> str:
    """Says what the student of a whole run that has had labels gains and loses, if it has one."""
    if replicate.cascade:
        return " ".join(_of_kept_cascade(replicate))
    return " ".join(_of_kept_student(replicate) if replicate.best else _of_other_students(replicate))


def without_labels(replicate: Replicate) -> str:
    """Says how little is known of a model that has had no labels."""
    name = _kept_name(replicate)
    sentence = f"No labels have checked the {name}, so its scores are unknown and its probabilities are uncalibrated."
    if replicate.kept.labelled_rows:
        sentence += " It learnt from a reviewed workbook that lacks its first labels."
    elif replicate.settings.llm_columns:
        sentence += (
            " It has learnt only from a language model's answers, which are model-labelled, and shares their biases."
        )
    elif replicate.settings.codebook:
        sentence += " Such a model is a way to start labelling, and no result to publish."
    elif replicate.kept.result.task.kind == "stance":
        sentence += " For stance, such a model is a way to start labelling, and no result to publish."
    return sentence
