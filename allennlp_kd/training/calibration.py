"""The two temperatures: the teacher's before training, and the model's own after each validation."""

import logging
from pathlib import Path
from typing import Any, Optional, Union

import numpy as np
import torch
from allennlp.data.fields import TensorField
from allennlp.training import TrainerCallback

from allennlp_kd import runs, storage
from allennlp_kd.errors import InputError
from allennlp_kd.metrics.calibration import ece, ece_curve, probabilities_at, temperature_grid
from allennlp_kd.models.distillation import Distillation
from allennlp_kd.models.temperature_rules import MinEce, TeacherValidation
from allennlp_kd.readers.pair_reader import source_of
from allennlp_kd.runtime.scorer import gold_of
from allennlp_kd.training.teacher import teacher_logits
from allennlp_kd.training.trainer import CalibratedTrainer

logger = logging.getLogger(__name__)


@TrainerCallback.register("calibration")
class Calibration(TrainerCallback):
    """Registered as `calibration`. Needs the `calibrated` trainer.

    `teacher` is an archive or a list of them. Its ECE on validation rows is measured at each temperature of
    `grid` (first, last, step), with `bins` bins scored by `bin_score`, and the method's rule chooses τ. The
    path stands here because the trainer's block is never built when an archive is loaded.

    The model's own temperature is fitted on log loss at each validation, so every checkpoint has its own.
    """

    def __init__(
        self,
        serialization_dir: str,
        teacher: Optional[Union[str, list[str]]] = None,
        grid: Optional[list[float]] = None,
        bins: int = 10,
        bin_score: str = "accuracy",
    ) -> None:
        super().__init__(serialization_dir)
        self.teachers = [teacher] if isinstance(teacher, str) else list(teacher or [])
        self.grid = temperature_grid(*(grid or ()))
        self.bins, self.bin_score = bins, bin_score

    def on_start(self, trainer: Any, is_primary: bool = True, **kwargs: Any) -> None:
        if not isinstance(trainer, CalibratedTrainer):
            raise InputError("The calibration callback needs the trainer of type 'calibrated'.")
        if self.teachers:
            self._bring_teacher(trainer, is_primary)

    def on_epoch(self, trainer: Any, *args: Any, **kwargs: Any) -> None:
        if trainer.scored:
            trainer.model.temperature.fill_(trainer.scored["source"].temperature(trainer.model.kept))

    def _bring_teacher(self, trainer: CalibratedTrainer, is_primary: bool) -> None:
        model, instances = trainer.model, list(trainer.data_loader.iter_instances())
        if not isinstance(model, Distillation):
            raise InputError("Only the distillation model takes a teacher. Use --set teacher=null.")
        parts = {
            "train": [source_of(instance).row for instance in instances],
            "validation": [source_of(instance).row for instance in trainer.held_out["source"]],
            "test": trainer.data_loader.part("test"),
        }
        logger.info("Scoring %d rows with the teacher.", len(instances))
        rows = [row for part in parts.values() for row in part]
        scored = teacher_logits(self.teachers, rows, model.labels, str(trainer.cuda_device), trainer.precision)
        logits = dict(zip(parts, np.split(scored, np.cumsum([len(part) for part in parts.values()])[:-1]), strict=True))
        for instance, own in zip(instances, torch.from_numpy(logits["train"]), strict=True):
            instance.add_field("teacher_logits", TensorField(own), model.vocab)
        if not parts["validation"]:
            return

        gold = np.array([instance["label"].label for instance in trainer.held_out["source"]])
        curve = ece_curve(logits["validation"], gold, self.grid, self.bins, self.bin_score)
        rule = model.method.temperature_rule
        rule.fit(TeacherValidation(logits["validation"], gold, self.grid, curve))
        if is_primary:
            # A committee is calibrated as it is mixed, so that 1 is the τ to expect of it.
            edges = self.grid[-1:] if trainer.data_loader.out_of_fold else (self.grid[0], self.grid[-1])
            if isinstance(rule, MinEce) and rule.temperature in edges:
                logger.warning(
                    "The teacher's best τ, %g, is at the edge of the grid. The temperature_grid setting widens it.",
                    rule.temperature,
                )
            golds = {"validation": gold, "test": gold_of(parts["test"], model.labels)}
            self._record(model, {part: (logits[part], golds[part]) for part in golds if parts[part]}, curve)

    def _record(self, model: Distillation, parts: dict[str, tuple[np.ndarray, np.ndarray]], curve: list[float]) -> None:
        """The teacher as it taught. Where τ differs by row, `temperature` is its mean."""
        directory = Path(self.serialization_dir)
        record: dict[str, Any] = {"format": runs.FORMAT, "archives": self.teachers, "ece": {}}
        for part, (logits, gold) in parts.items():
            temperatures = model.method.temperature_rule(torch.from_numpy(logits).double()).numpy()
            record.setdefault("temperature", round(float(temperatures.mean()), 6))
            record["ece"][part] = ece(probabilities_at(logits, temperatures), gold, self.bins)
            storage.write_lines(
                runs.predictions_path(directory, f"teacher_{part}"),
                (
                    {
                        "label": model.labels[label],
                        "logits": dict(zip(model.labels, own, strict=True)),
                        "temperature": t,
                    }
                    for label, own, t in zip(gold.tolist(), logits.tolist(), temperatures.tolist(), strict=True)
                ),
            )
        storage.write_json(directory / runs.TEACHER, record | {"grid": self.grid, "ece_by_temperature": curve})
