"""Each view of a group in each domain, beside the lexical baseline: Table 2 of Mithun et al. (2021)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Optional

import numpy as np

from allennlp_kd.report.comparisons import p_value, rival_of
from allennlp_kd.report.formats import ReportTable
from allennlp_kd.report.overlap import overlap_rule, overlaps_of
from allennlp_kd.report.score_tables import rows_called, spread
from allennlp_kd.report.significance import LEVEL, Bootstrap, paired_bootstrap
from allennlp_kd.report.stored_runs import DataSet, FinishedRun, Method
from allennlp_kd.statistics.classification import accuracy
from allennlp_kd.store import runs, storage


@dataclass(frozen=True)
class _Group:
    """The students of one method, and the lexical baseline of each seed that has one."""

    data: DataSet
    method: Method
    by_seed: dict[int, runs.Students]
    baselines: dict[int, FinishedRun]

    @property
    def names(self) -> list[str]:
        return list(next(iter(self.by_seed.values())).students)

    @property
    def other_files(self) -> list[str]:
        return list(self.method.first.settings.other_tests or ())

    def gain(self, name: str, part: str) -> Optional[Bootstrap]:
        """Returns a student's gain in accuracy over the baseline. Validation rows chose both, so they give none."""
        if not (self.baselines and part.endswith("test")):
            return None
        rows = self.method.first.kept.predictions(part)
        ours = [np.array(self.by_seed[seed].students[name].predicted[part]) for seed in self.baselines]
        theirs = [run.predictions(part).predicted for run in self.baselines.values()]
        return paired_bootstrap(accuracy, rows.gold, ours, theirs, units=rows.units)

    def kept_by(self, name: str) -> str:
        """Names the rules that keep this student and, with several seeds, says how often."""
        rules = []
        for rule in ("source", "target"):
            times = sum(students.kept_by.get(rule) == name for students in self.by_seed.values())
            if times:
                rules.append(rule if len(self.by_seed) == 1 else f"{rule} ({times} of {len(self.by_seed)})")
        return ", ".join(rules)

    def cell(self, by_seed: Sequence[Optional[runs.Scores]]) -> str:
        scored = list(filter(None, by_seed))
        right, headline = (spread([each[name] for each in scored]) for name in ("accuracy", self.data.task.headline))
        return f"{right} ({headline})" if scored else "-"

    def cells(self, by_seed: Sequence[runs.Result | runs.StudentResult]) -> list[str]:
        """Returns a model's cell for each domain, and then for each further file."""
        parts = [self.cell([result.scores[part] for result in by_seed]) for part in self.data.shown_parts]
        return parts + [self.cell([result.further.get(file) for result in by_seed]) for file in self.other_files]


def _groups(data: DataSet) -> Iterator[_Group]:
    for method in data.methods:
        paths = {
            replicate.settings.seed: replicate.generations[0].stored.students_file
            for replicate in method.replicates
            if 0 in replicate.generations
        }
        by_seed = {seed: storage.read_as(runs.Students, path) for seed, path in paths.items() if path.is_file()}
        if by_seed:
            _, rivals = rival_of(data, method)
            baselines = {
                seed: run for seed, run in rivals.items() if seed in by_seed and run.stored.students_file != paths[seed]
            }
            yield _Group(data, method, by_seed, baselines)


def _trivial_rows(group: _Group) -> Iterator[list[str]]:
    """Yields the rows of the commonest label and, for claims, of word overlap alone."""
    task = group.data.task
    replicate = group.method.first
    parts = {part: replicate.kept.predictions(part) for part in group.data.shown_parts}

    def cell(gold: np.ndarray, predicted: np.ndarray) -> str:
        return group.cell(
            [{"accuracy": accuracy(gold, predicted), task.headline: task.headline_score(gold, predicted)}]
        )

    commonest = [cell(rows.gold, np.full_like(rows.gold, np.bincount(rows.gold).argmax())) for rows in parts.values()]
    commonest += [spread([replicate.kept.result.further[file]["majority_accuracy"]]) for file in group.other_files]
    yield ["Always the commonest label", "", *commonest]
    if task.kind == "verification":
        cells = [
            cell(rows.gold, overlap_rule(replicate, part).predict(overlaps_of(rows))) for part, rows in parts.items()
        ]
        yield ["Word overlap alone", "", *cells, *("-" for _ in group.other_files)]


def _note(group: _Group) -> str:
    settings = group.method.first.settings
    sentences = [
        f"Accuracy, and in brackets {group.data.task.headline}. Each student reads its own view.",
        f"All are from the checkpoint that the {settings.select_on} rule chose. Among them, the source rule keeps the "
        "best on validation rows, and the target rule the best on the target domain's validation rows.",
        "Test rows choose nothing, so a student that you pick by this table may score less on new rows.",
    ]
    if not group.baselines:
        sentences.append("To train a lexical baseline beside the group, add --set lexical_baseline=true.")
    elif group.data.claim_part:
        sentences.append(f"A star marks an accuracy above the lexical baseline's, with p < {LEVEL}.")
    if group.data.task.kind == "verification":
        sentences.append(
            "Word overlap alone is one threshold, chosen on validation rows, on the share of the claim's words that "
            "the evidence has."
        )
    return " ".join(sentences)


def _tables_of(group: _Group, suffix: str) -> Iterator[ReportTable]:
    parts = group.data.shown_parts
    scores = list(_trivial_rows(group))
    if group.baselines:
        scores.append(["Lexical baseline", "", *group.cells([run.result for run in group.baselines.values()])])
    gains = []
    for name in group.names:
        cells = group.cells([students.students[name] for students in group.by_seed.values()])
        for column, part in enumerate(parts):
            gain = group.gain(name, part)
            if gain:
                interval = f"{100 * gain.low:+.1f} to {100 * gain.high:+.1f}"
                gains.append([name, rows_called(part), f"{100 * gain.difference:+.1f}", interval, p_value(gain.p)])
                cells[column] += " *" if gain.difference > 0 and gain.p < LEVEL else ""
        scores.append([f"Student {name}", group.kept_by(name), *cells])

    headers = ["model", "kept by the rule", *map(rows_called, parts), *group.other_files]
    title = f"{group.method.name}: each view in each domain"
    yield ReportTable(f"domains{suffix}", title, headers, scores, _note(group), text_columns=2)
    yield ReportTable(
        f"view_gains{suffix}",
        f"{group.method.name}: each view against the lexical baseline",
        ["student", "scored on", "gain in accuracy", "95% interval", "p over rows"],
        gains,
        "A two-sided paired bootstrap with 1,000 samples of rows. It leaves out the spread between seeds, and is not "
        "corrected for the number of students.",
        text_columns=2,
    )


def tables(data: DataSet) -> list[ReportTable]:
    """Returns each group's scores, and the tests of its students against the lexical baseline."""
    groups = enumerate(_groups(data), 1)
    return [table for number, group in groups for table in _tables_of(group, f"_{number}" if number > 1 else "")]
