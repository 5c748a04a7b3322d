"""A teacher that has scored its student's rows beforehand."""

from pathlib import Path

import numpy as np
from allennlp.training import TrainerCallback

from allennlp_kd.data.dataset import Dataset
from allennlp_kd.data.rows import Row
from allennlp_kd.plugin.archives import archive
from allennlp_kd.plugin.training.calibration import Softmax, TeacherCalibration
from allennlp_kd.plugin.training.trainer import CalibratedTrainer
from allennlp_kd.readers.pair_reader import NO_LABEL
from allennlp_kd.store.runs import Run


@TrainerCallback.register("stored_teacher")
class StoredTeacher(TeacherCalibration):
    """
    Loads no teacher, but reads its logits for the `train`, `validation` and `test` rows from beside its archive.

    It chooses a τ for each head of a "distillation_by_head" model.

    Registered as a `TrainerCallback` with name "stored_teacher". It takes the parameters of `TeacherCalibration`.
    """

    def score_parts(self, trainer: CalibratedTrainer, parts: dict[str, list[Row]]) -> dict[str, np.ndarray]:
        with np.load(Run(Path(self.teachers[0]).parent).answers_file) as stored:
            return {name: stored[name] for name in parts}

    def validation_rows(self, trainer: CalibratedTrainer) -> list[Row]:
        return trainer.data_loader.part("validation")

    def softmaxes(self, trainer: CalibratedTrainer, parts: dict[str, list[Row]]) -> list[Softmax]:
        model = trainer.model
        held_out = {part: Dataset(parts[part], model.codebook) for part in ("validation", "test")}
        softmaxes = []
        cards = archive.own_card(self.teachers[0]).heads
        for (head, method), card in zip(model.methods.items(), cards, strict=True):
            gold = {}
            for part, rows in held_out.items():
                gold[part] = np.full(len(rows), NO_LABEL)
                gold[part][rows.of_head(head).positions] = rows.of_head(head).gold
            softmaxes.append(Softmax(card.task, head.columns, method.temperature_rule, gold))
        return softmaxes

    def grid_edges(self) -> list[float]:
        # A committee is calibrated as it is mixed, so that 1 is the τ to expect of it.
        return [self.grid[-1]]
