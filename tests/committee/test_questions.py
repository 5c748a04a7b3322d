import numpy as np
import pytest

from allennlp_kd.data.codebook import UNNAMED, Codebook, Question
from allennlp_kd.data.coding import Answer
from tests.committee.test_members import ROWS, build
from tests.world import STANCE

STANCES = Question("stance", tuple(STANCE), ("",) * 3)
LENGTH = Question("length", ("short", "long", "epic"), ("A few words.", "Many words.", "A book."), "How long is it?")
ANSWERS = {
    STANCES: lambda position, row: row.label if position % 5 else None,
    LENGTH: lambda position, row: ("short" if len(row.first) < 60 else "long") if position % 3 else None,
}


@pytest.mark.parametrize("kind", ["ngrams", "embeddings", "zero_shot", "pretrained_head"])
def test_a_questions_logits_are_the_same_alone_and_beside_another(kind, entailer):
    """Each question lacks the answers of some rows that the other has."""
    config = {"type": kind} | ({} if kind == "ngrams" else {"encoder": entailer})
    if kind == "pretrained_head":
        config |= {"type": "zero_shot", "pretrained_head": True}

    def logits(*questions):
        codebook = Codebook(questions)
        rows = []
        for position, row in enumerate(ROWS):
            answers = {q.name: answer for q in questions if (answer := ANSWERS[q](position, row))}
            if answers:
                given = [Answer(label, question=name if questions[1:] else UNNAMED) for name, label in answers.items()]
                rows.append(row.with_answers(given))
        member = build(config, codebook.outputs, codebook=codebook)
        member.fit(rows)
        return member.logits(ROWS)

    alone = np.hstack([logits(STANCES), logits(LENGTH)])
    assert np.ptp(alone[:, [0, 3]], axis=0).min() > 0.01
    assert logits(STANCES, LENGTH) == pytest.approx(alone, abs=2e-3)
