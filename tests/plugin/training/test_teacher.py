import gc
import shutil

import numpy as np
import pytest
import torch
from allennlp.data.data_loaders import MultiProcessDataLoader
from allennlp.data.samplers import BucketBatchSampler
from allennlp.training import TrainerCallback

from allennlp_kd import api
from allennlp_kd.data.rows import Row
from allennlp_kd.model.scorer import columns_for
from allennlp_kd.plugin.archives.classifier import Classifier
from allennlp_kd.plugin.models.calibrated import CalibratedModel
from allennlp_kd.plugin.training.teacher import teacher_logits
from allennlp_kd.statistics.calibration import probabilities_at
from tests import world
from tests.world import OPINIONS, STANCE, read_csv, read_json, read_lines, write_csv

ROWS = [Row(row["text"], row["target"], group=row["target"]) for row in OPINIONS[:20]]


@TrainerCallback.register("witness")
class Witness(TrainerCallback):
    """Records what each step was given."""

    rows = models = None

    def on_start(self, trainer, **kwargs):
        gc.collect()
        Witness.rows = []
        Witness.models = {id(x) for x in gc.get_objects() if issubclass(type(x), CalibratedModel)} - {id(trainer.model)}

    def on_batch(self, trainer, inputs, *args, **kwargs):
        (batch,) = inputs
        assert not batch["teacher_logits"].requires_grad
        assert all(module.training for module in trainer.model.modules())
        Witness.rows += zip(batch["metadata"], batch["label"].tolist(), batch["teacher_logits"].numpy(), strict=True)


def witnessed(job, directory, *flags):
    callbacks = [{"type": "calibration", "teacher": str(job.settings["teacher"])}, {"type": "witness"}]
    job.train(directory, "-o", str({"trainer.callbacks": callbacks}), *flags)
    sources, labels, logits = zip(*Witness.rows, strict=True)
    return [source.row for source in sources], labels, np.array(logits)


def test_columns_are_aligned_by_name():
    columns = columns_for(["none", "favor", "against"], STANCE, "teacher")
    assert np.array([0.7, 0.2, 0.1])[columns].tolist() == [0.1, 0.7, 0.2]


def test_each_row_gets_the_teachers_own_logits_and_the_teacher_is_freed(stance, archive, tmp_path):
    twice = [OPINIONS[0] | {"target": target} for target in ("bike lanes", "wind farm")]
    job = stance.but(
        teacher=archive,
        train=write_csv(tmp_path / "rows.csv", twice + OPINIONS[1:60]),
        labels=["none", "favor", "against"],
        encoder=world.build_bert(tmp_path / "other", hidden=16, reverse_vocabulary=True),
    )
    gc.collect()
    earlier_models = {id(x) for x in gc.get_objects() if issubclass(type(x), CalibratedModel)}
    rows, _, logits = witnessed(job, tmp_path / "run")
    assert Witness.models <= earlier_models
    assert len(rows) == len(np.unique(logits, axis=0)) == 61
    assert logits == pytest.approx(Classifier.load(archive, "cpu").logits(rows)[:, [2, 0, 1]], abs=1e-5)


def test_another_teacher_or_file_under_the_same_path_is_scored_anew(stance, chain, tmp_path):
    job = stance.but(teacher=tmp_path / "teacher.tar.gz", train=tmp_path / "rows.csv")
    for generation, part in ((0, OPINIONS[:30]), (1, OPINIONS[:30]), (1, OPINIONS[30:60])):
        shutil.copy(chain / f"gen{generation}/model.tar.gz", job.settings["teacher"])
        write_csv(job.settings["train"], part)
        rows, _, logits = witnessed(job, tmp_path / "run", "--force")
        assert {row.first for row in rows} == {row["text"] for row in part}
        assert logits == pytest.approx(Classifier.load(chain / f"gen{generation}", "cpu").logits(rows), abs=1e-5)


def test_rows_stay_with_their_tokens_through_loader_workers(archive, stance):
    classifier = Classifier.load(archive, "cpu")
    sampler = BucketBatchSampler(8, sorting_keys=["tokens"])
    loader = MultiProcessDataLoader(classifier.reader, stance.settings["train"], batch_sampler=sampler, num_workers=2)
    loader.index_with(classifier.model.vocab)
    batches = list(loader)
    rows = [source.row for batch in batches for source in batch["metadata"]]
    logits = torch.cat([classifier.model(**batch)["logits"] for batch in batches]).detach().numpy()
    assert len({row.where for row in rows}) == len(rows) == 96
    assert logits == pytest.approx(teacher_logits([archive], rows, STANCE, "cpu", "fp32"), abs=1e-5)


def test_a_teacher_with_heavy_dropout_scores_as_it_predicts(stance, tmp_path):
    run = stance.but(encoder=world.build_bert(tmp_path / "encoder", dropout=0.5)).train(tmp_path / "run")
    first, second = (teacher_logits([run], ROWS, STANCE, "cpu", "fp32") for _ in range(2))
    assert (first == second).all()
    model = api.load(run, "cpu")
    predicted = world.probabilities(model.predict([(row.first, row.second) for row in ROWS]))
    assert probabilities_at(first, model.temperature).ravel() == pytest.approx(predicted, abs=1e-6)


def test_an_ensemble_averages_calibrated_probabilities(chain):
    members = [chain / "gen0", chain / "gen1"]
    each = [
        world.probabilities(api.load(member, "cpu").predict([(r.first, r.second) for r in ROWS])) for member in members
    ]
    averaged = probabilities_at(teacher_logits(members, ROWS, STANCE, "cpu", "fp32"))
    assert averaged.ravel() == pytest.approx(np.mean(each, axis=0), abs=1e-5)


def test_a_teacher_with_other_labels_is_refused_before_training(stance, group_run, tmp_path):
    message = stance.but(teacher=group_run).failure(tmp_path / "run")
    assert "supports, refutes, nei" in message and "favor, against, none" in message
    assert not (tmp_path / "run").exists()


def test_the_temperature_is_the_one_with_the_lowest_validation_error(stance, chain, tmp_path):
    stance.but(teacher=chain / "gen0", temperature_grid=[0.25, 4, 0.25], bins=5).train(tmp_path)
    rows = read_lines(chain / "gen0/predictions/validation.jsonl")
    logits = torch.tensor([list(row["logits"].values()) for row in rows], dtype=torch.float64)
    right = logits.argmax(1) == torch.tensor([STANCE.index(row["label"]) for row in rows])

    def error(temperature):
        top = (logits / temperature).softmax(1).amax(1)
        return sum(abs((right.double() - top)[(top * 5).ceil() == m].sum()) for m in range(1, 6)).item() / len(rows)

    best = min((step / 4 for step in range(1, 17)), key=error)
    result = read_json(tmp_path / "result.json")
    assert result["teacher_temperature"] == best
    assert result["validation"]["teacher_ece"] == pytest.approx(error(best), abs=1e-5)


def test_a_temperature_at_the_edge_of_the_grid_is_warned_of(stance, archive, tmp_path, capsys):
    stance.but(teacher=archive, temperature_grid=[40, 50, 10]).train(tmp_path)
    assert "edge of the grid" in capsys.readouterr().err


@pytest.mark.parametrize("allowed", [False, True])
def test_unlabelled_rows_are_drawn_by_ratio_and_exclude_held_out_text(allowed, stance, archive, tmp_path, capsys):
    held_out = {row["text"] for row in read_csv(stance.settings["validation"])}
    file = write_csv(tmp_path / "pool.csv", [{"text": row["text"]} for row in OPINIONS[820:950]])
    job = stance.but(teacher=archive, unlabelled=file, unlabelled_ratio=0.5, unlabelled_held_out=allowed, epochs=2)
    rows, labels, _ = witnessed(job, tmp_path / "run")
    drawn = [row for row, label in zip(rows, labels, strict=True) if label < 0]
    assert (len(drawn), len(rows)) == (96, 288)
    assert {row.group for row in drawn} == {"bike lanes", "night buses", "wind farm"}
    assert any(row.first in held_out for row in drawn) == allowed
    assert read_json(tmp_path / "run/result.json")["saw_held_out_text"] == allowed
    assert ("have a validation or test text" in capsys.readouterr().err) != allowed


def test_made_rows_lose_words_and_are_scored_as_they_are(stance, archive, tmp_path):
    rows, labels, logits = witnessed(stance.but(teacher=archive, unlabelled="augment"), tmp_path)
    made = [row.first for row, label in zip(rows, labels, strict=True) if label < 0]
    assert len(made) == 96 and any("[MASK]" in text for text in made)
    assert len(set(made) - {row["text"] for row in OPINIONS}) > 60
    assert logits == pytest.approx(Classifier.load(archive, "cpu").logits(rows), abs=1e-5)


@pytest.mark.parametrize("teacher_cleans", [False, True])
def test_a_teacher_reads_the_text_in_its_own_way_and_not_its_students(teacher_cleans, stance, tmp_path):
    rows = [row | {"text": f"#KeepIt {row['text']} https://example.org/page"} for row in OPINIONS[1000:1020]]
    job = stance.but(test=write_csv(tmp_path / "test.csv", rows))
    teacher = job.but(clean=teacher_cleans).train(tmp_path / "teacher")
    student = job.but(clean=not teacher_cleans, teacher=teacher).train(tmp_path / "student")
    own, taught = read_lines(teacher / "predictions/test.jsonl"), read_lines(student / "predictions/teacher_test.jsonl")
    assert [row["logits"] for row in taught] == [pytest.approx(row["logits"], abs=1e-5) for row in own]
