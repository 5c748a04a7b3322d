"""Do the intervals of `kd-shares` and `kd-predict --shares` hold, however the labelled rows were drawn?

    python -m benchmarks.designs [--draws 200] [--only random by_label] [--skill 1.5]

The corpus and the model are simulated, and the rest is the code that both commands run. Each design draws 300 rows to
label, and each command then gives shares with its default settings: `kd-shares` by party and target, and `kd-predict`
by target. A row of the table is over all draws, groups and labels.
"""

import argparse
import logging
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
from scipy.special import softmax

from allennlp_kd.data.stance import StanceLayout
from allennlp_kd.errors import InputError
from allennlp_kd.findings.review_pool import draw_rows
from allennlp_kd.findings.shares import Breakdown, estimate_shares
from allennlp_kd.findings.sources import Fitted
from allennlp_kd.findings.surveys import Weighting
from allennlp_kd.model.bulk import Predictions
from allennlp_kd.model.card import Card
from allennlp_kd.model.head_card import HeadCard, KnownRows, SampledRows
from allennlp_kd.model.trained import TrainedModel
from allennlp_kd.predict.files import Options
from allennlp_kd.predict.target_shares import target_shares

LABELS = ["favor", "against", "none"]
TARGETS = {"parks": 0.75, "buses": 0.25}
PARTIES = {"Blue": 0.75, "Green": 0.25}
MIXES = {
    ("Blue", "parks"): [0.15, 0.65, 0.2],
    ("Green", "parks"): [0.7, 0.1, 0.2],
    ("Blue", "buses"): [0.2, 0.5, 0.3],
    ("Green", "buses"): [0.55, 0.15, 0.3],
}
ROWS = 3000
LABELLED = 300
SKILL = 1.5
"""By how many standard deviations a row's own label raises its logit. At 1.5, about 75% of the rows are right."""
DRAWS_OF_A_CORPUS = 10
HEADER = "| design | kd-shares held | width | methods | kd-predict held | width | methods |"


class Model(TrainedModel):
    """A committee whose logits are known beforehand, and whose card has the rows that were labelled."""

    def __init__(self, logits, labelled=()):
        targets = sorted({row.group for row in labelled})
        super().__init__(
            Card(LABELS, [HeadCard(LABELS, is_calibrated=bool(labelled))], targets=targets), StanceLayout()
        )
        self.logits_by_text = logits
        if labelled:
            stored = SampledRows.of(labelled, LABELS, softmax(self.logits(labelled), axis=1))
            self.card.head.random_rows = stored
            self.card.head.known_rows = KnownRows(stored.targets, stored.gold, stored.probabilities)
            self.card.out_of_fold = dict(zip(stored.keys, self.logits(labelled).tolist(), strict=True))

    def explained(self, rows):
        return np.array([self.logits_by_text[row.first, row.group] for row in rows]), [None] * len(rows)


class InMemory(Predictions):
    """Predictions that need no disk, so that thousands of draws are quick."""

    def __init__(self, model, records):
        self.model = model
        self.records = records
        self.blank = 0
        self.said = []

    def __len__(self):
        return len(self.records)

    def chunks(self):
        return iter([self.records])

    def scored(self):
        yield self.records, softmax(self.model.logits([row for _, row in self.records]), axis=1), None


@dataclass(frozen=True)
class AlreadyRead(Options):
    records: tuple = ()

    def read(self, model, file, layout=None):
        return InMemory(model, self.records)


@dataclass(eq=False)
class Corpus:
    """Records with their true labels, and the model's logits for each text and target."""

    cells: list
    logits: dict
    skill: float

    @cached_property
    def labelled(self):
        return [StanceLayout().row(cells, f"row {number}") for number, cells in enumerate(self.cells)]

    @cached_property
    def unlabelled(self):
        return [(cells | {"label": ""}, replace(row, label=None)) for cells, row in self.with_labels]

    @cached_property
    def with_labels(self):
        return list(zip(self.cells, self.labelled, strict=True))

    def column(self, header):
        return np.array([cells[header] for cells in self.cells])


@lru_cache(maxsize=2)
def true_shares(corpus, by):
    counts = defaultdict(Counter)
    for cells in corpus.cells:
        counts[tuple(cells[header] for header in by)][cells["label"]] += 1
    return {(*key, label): found[label] / found.total() for key, found in counts.items() for label in LABELS}


def simulated(generator, skill, name="text", copies=None, mixes=MIXES):
    """Returns a corpus. `copies` gives a text's number of copies from its label and number."""
    corpus = Corpus([], {}, skill)
    parties = generator.choice(list(PARTIES), ROWS, p=list(PARTIES.values())).tolist()
    targets = generator.choice(list(TARGETS), ROWS, p=list(TARGETS.values())).tolist()
    for number, (party, target, lot) in enumerate(zip(parties, targets, generator.random(ROWS), strict=True)):
        label = int(np.searchsorted(np.cumsum(mixes[party, target]), lot))
        text = f"{name} {number}"
        # The model overrates the first label.
        corpus.logits[text, target] = skill * (skill * np.eye(3)[label] + generator.normal(size=3)) + [0.5, 0, 0]
        cells = {"text": text, "target": target, "party": party, "label": LABELS[label]}
        corpus.cells += [cells] * (copies(label, number) if copies else 1)
        if len(corpus.cells) >= ROWS:
            break
    return corpus


def with_repeats(generator, skill):
    """Texts in favour are passed on more often than others, and a few of them very often."""
    return simulated(generator, skill, copies=lambda label, _: min(generator.zipf(2.0 if label == 0 else 3.5), 150))


def with_a_viral_text(generator, skill):
    return simulated(generator, skill, copies=lambda _, number: ROWS * 3 // 10 if number == 0 else 1)


def picked(corpus, positions):
    return [corpus.labelled[position] for position in positions]


def at_random(corpus, generator, count=LABELLED):
    return picked(corpus, generator.choice(len(corpus.cells), count, replace=False))


def stratified(header):
    """Each value of a column gets the same number of labelled rows."""

    def draw(corpus, generator, count=LABELLED):
        column = corpus.column(header)
        values = np.unique(column)
        shuffled = [generator.permutation(np.flatnonzero(column == value)) for value in values]
        return picked(corpus, np.concatenate([positions[: count // len(values)] for positions in shuffled]))

    return draw


def distinct_texts(corpus, generator, count=LABELLED):
    firsts = np.unique(corpus.column("text"), return_index=True)[1]
    return picked(corpus, generator.choice(firsts, count, replace=False))


def deduplicated(corpus, generator):
    return list({(row.first, row.group): row for row in at_random(corpus, generator)}.values())


def leaning(factor):
    """Rows in favour are more likely to be labelled, and no count gives that away."""

    def draw(corpus, generator):
        chances = np.where(corpus.column("label") == "favor", factor, 1.0)
        return picked(corpus, generator.choice(len(chances), LABELLED, replace=False, p=chances / chances.sum()))

    return draw


def then_reviewed(first_round):
    """Half of the labels are a first round's, and the other half are of the rows that `kd-review` draws next."""

    def draw(corpus, generator):
        first = first_round(corpus, generator, LABELLED // 2)
        shuffled = [corpus.with_labels[position] for position in generator.permutation(len(corpus.cells))]
        second = draw_rows([({}, row) for row in first], [], shuffled, [], LABELLED // 2).drawn
        return first + [replace(row, coding=row.coding._replace(drawn_at_random=True)) for _, row in second]

    return draw


def elsewhere(mixes):
    def draw(corpus, generator):
        other = simulated(generator, corpus.skill, "other", mixes=mixes)
        corpus.logits |= other.logits
        return other.labelled[:LABELLED]

    return draw


NEARBY_MIXES = {key: np.add(mix, [0.08, -0.08, 0]) for key, mix in MIXES.items()}
DESIGNS = {
    "random": (simulated, at_random),
    "by_group": (simulated, stratified("party")),
    "by_target": (simulated, stratified("target")),
    "by_label": (simulated, stratified("label")),
    "leaning_to_a_label": (simulated, leaning(3)),
    "random_with_repeats": (with_repeats, at_random),
    "distinct_texts": (with_repeats, distinct_texts),
    "random_then_deduplicated": (with_repeats, deduplicated),
    "viral_random": (with_a_viral_text, at_random),
    "viral_distinct": (with_a_viral_text, distinct_texts),
    "other_corpus": (simulated, elsewhere(dict.fromkeys(MIXES, (0.6, 0.15, 0.25)))),
    "similar_corpus": (simulated, elsewhere(NEARBY_MIXES)),
    "random_taken_out": (simulated, elsewhere(MIXES)),
    "second_round": (with_repeats, then_reviewed(at_random)),
    "second_round_after_distinct": (with_repeats, then_reviewed(distinct_texts)),
    "second_round_after_by_label": (simulated, then_reviewed(stratified("label"))),
}
UNDETECTABLE = {"leaning_slightly": (simulated, leaning(1.5))}
"""Nothing in these rows shows how they were drawn, so they measure a limit. They run only if they are named."""


def kd_shares(model, corpus):
    options = AlreadyRead(records=corpus.unlabelled)
    return estimate_shares(Fitted(model), Path("corpus"), Breakdown(["party"]), None, options, Weighting()).table()


def kd_predict(model, corpus):
    return target_shares(InMemory(model, corpus.unlabelled))


COMMANDS = {"kd-shares": (kd_shares, ("party", "target")), "kd-predict": (kd_predict, ("target",))}


@dataclass
class Result:
    """Whether each interval `held`, its width, and how many intervals each method gave. `none` is a refusal."""

    held: list
    widths: list
    methods: Counter

    def add(self, command, model, corpus):
        run, by = COMMANDS[command]
        truth = true_shares(corpus, by)
        try:
            records = list(run(model, corpus))
        except InputError:
            records = [{"method": "none"}] * len(truth)
        for record in records:
            self.methods[record["method"]] += 1
            if record["method"] != "none":
                share = truth[tuple(record[header] for header in (*by, "label"))]
                self.held.append(record["low"] - 1e-9 <= share <= record["high"] + 1e-9)
                self.widths.append(record["high"] - record["low"])

    def cells(self):
        methods = ", ".join(f"{name} {count / self.methods.total():.0%}" for name, count in self.methods.most_common())
        if not self.held:
            return ["", "", methods]
        return [f"{np.mean(self.held):.1%}", f"{100 * np.mean(self.widths):.1f}", methods]


def measure(design, draws, skill=SKILL, seed=0):
    """Returns each command's `Result`."""
    make_corpus, draw = (DESIGNS | UNDETECTABLE)[design]
    generator = np.random.default_rng(seed)
    results = {command: Result([], [], Counter()) for command in COMMANDS}
    for number in range(draws):
        if number % DRAWS_OF_A_CORPUS == 0:
            corpus = make_corpus(generator, skill)
        labelled = draw(corpus, generator)
        model = Model(corpus.logits, labelled)
        for command, result in results.items():
            result.add(command, model, corpus)
    return results


def print_row(design, results):
    cells = [cell for result in results.values() for cell in result.cells()]
    print("|", " | ".join([design, *cells]), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", choices=DESIGNS | UNDETECTABLE, default=list(DESIGNS))
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--skill", type=float, default=SKILL, help="0 is a model that guesses")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    print(HEADER)
    for design in args.only:
        print_row(design, measure(design, args.draws, args.skill, args.seed))


if __name__ == "__main__":
    main()
