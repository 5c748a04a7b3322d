import json
from dataclasses import replace

import msgspec
import numpy as np
import pytest

from allennlp_kd.data.rows import Row
from allennlp_kd.model.card import Card, for_sharing, row_key, verbatim_key
from allennlp_kd.model.head_card import HeadCard, KnownRows, SampledRows
from allennlp_kd.store import migrations

LABELS = ["favor", "against"]


def card_of(rows):
    """A committee's card, whose probability of `favor` rises evenly from row to row."""
    favor = np.linspace(0.1, 0.9, len(rows))
    sampled = SampledRows.of(rows, LABELS, np.column_stack([favor, 1 - favor]))
    known = KnownRows(sampled.targets, sampled.gold, sampled.probabilities)
    logits = dict(zip(sampled.keys, np.log(sampled.probabilities).tolist(), strict=True))
    head = HeadCard(LABELS, is_calibrated=True, known_rows=known, random_rows=sampled)
    head.record_training_rows(rows)
    return Card(LABELS, [head], out_of_fold=logits, confidences=np.maximum(favor, 1 - favor).tolist())


def rows_of(count, target="parks"):
    return [Row(f"Text {number}", target, LABELS[number % 2], group=target) for number in range(count)]


def numbers_in(value):
    if isinstance(value, (dict, list, tuple)):
        return sum(map(numbers_in, value.values() if isinstance(value, dict) else value))
    return 1


def test_a_shared_card_does_not_grow_with_the_rows_and_names_none():
    small, large = (msgspec.to_builtins(for_sharing(card_of(rows_of(count)))) for count in (40, 400))
    assert numbers_in(small) == numbers_in(large)
    assert not any(row_key(row)[:10] in json.dumps(large) for row in rows_of(400))


def test_a_shared_card_keeps_means_and_the_cascade():
    card = card_of(rows_of(401))
    shared = for_sharing(card)
    assert shared.is_calibrated and for_sharing(shared) == shared
    assert [(cell.rows, cell.mean[0]) for cell in shared.head.cells] == [(201, 0.5), (200, 0.5)]
    # Confidence is spread evenly from 0.5 to 0.9.
    assert shared.passing_threshold(0.33) == pytest.approx(0.5 + 0.33 * 0.4, abs=0.003)
    assert [shared.passing_threshold(share) for share in (0, 1)] == [card.passing_threshold(share) for share in (0, 1)]


def test_a_cell_of_few_different_texts_is_not_shared():
    copies = [Row("The same text", "ferries", "favor", group="ferries")] * 30
    card = card_of(rows_of(19) + rows_of(6, "buses") + copies)
    assert [(cell.target, cell.label) for cell in for_sharing(card).head.cells] == [("parks", 0)]


def test_a_row_is_known_whatever_its_case_spacing_or_apostrophes():
    row = Row("It's a fine plan, isn't it?", "bike lanes")
    for text in ("IT’S A FINE  PLAN , ISN´T IT?", "'Its a fine\u00a0plan, isn`t it?"):
        assert row_key(Row(text, "Bike Lanes")) == row_key(row)
    others = [replace(row, first="It's a fine plan, isn't it? 😡"), replace(row, second="buses")]
    assert row_key(row) not in map(row_key, others)


def test_the_first_card_format_gets_keys_and_priors_and_knows_a_student():
    rows = rows_of(4)
    known = {"targets": ["parks"] * 4, "gold": [0, 0, 0, 1], "probabilities": [[0.5, 0.5]] * 4}
    stored = {"labels": LABELS, "format": 1, "priors": [0.75, 0.25], "known_rows": known, "random_rows": known}
    keys = list(map(verbatim_key, rows))
    committee = msgspec.convert(migrations.upgraded_card(stored | {"out_of_fold": dict.fromkeys(keys, (0, 0))}), Card)
    assert (committee.format, committee.head.random_rows.keys, committee.taught) == (5, keys, False)
    assert committee.head.priors == pytest.approx([0.5, 0.5])
    student = migrations.upgraded_export(stored | {"random_rows": known | {"probabilities": [[0.9, 0.1]] * 4}})
    assert (student["format"], student["heads"][0]["taught"]) == (migrations.EXPORT_FORMAT, True)
    with pytest.raises(ValueError, match="known rows"):
        migrations.upgraded_card(stored | {"known_rows": {"gold": [0]}})
