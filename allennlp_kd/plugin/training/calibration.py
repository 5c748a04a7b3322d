"""The two temperatures: the teacher's before training, and the model's own after each validation."""

import logging
from pathlib import Path
from typing import Any, NamedTuple, Optional, Union

import numpy as np
import torch
from allennlp.data.fields import TensorField
from allennlp.training import TrainerCallback

from allennlp_kd.data.rows import Row
from allennlp_kd.errors import InputError
from allennlp_kd.model.scorer import gold_of
from allennlp_kd.models.temperature_rules import MinEce, TeacherValidation, TemperatureRule
from allennlp_kd.plugin.models.distillation import Distillation
from allennlp_kd.plugin.training.teacher import teacher_logits
from allennlp_kd.plugin.training.trainer import CalibratedTrainer
from allennlp_kd.readers.pair_reader import source_of
from allennlp_kd.statistics.calibration import ece, ece_curve, probabilities_at, temperature_grid
from allennlp_kd.statistics.scores import Task
from allennlp_kd.store import runs, storage
from allennlp_kd.store.runs import Run

logger = logging.getLogger(__name__)


class Softmax(NamedTuple):
    """A choice among labels, for which the teacher gets a τ."""

    task: Task
    columns: slice
    """Its part of the logits."""
    rule: TemperatureRule
    gold: dict[str, np.ndarray]
    """For the `validation` and the `test` rows, the position of each one's label. It is negative if there is none."""


@TrainerCallback.register("calibration")
class TeacherCalibration(TrainerCallback):
    """
    Gives the training rows their teacher's logits, chooses τ, and calibrates the model that is being trained.

    The model's own temperature is fitted on log loss at each validation, so every checkpoint has its own.

    Registered as a `TrainerCallback` with name "calibration". It needs the "calibrated" trainer.

    # Parameters

    serialization_dir : `str`
        The run's directory, which AllenNLP gives.
    teacher : `Optional[Union[str, list[str]]]`, optional (default = `None`)
        An archive or a list of them. It is named here because the trainer's block is never built when an archive is
        loaded, so that a student's archive does not need its teacher.
    grid : `Optional[list[float]]`, optional (default = `None`)
        The first temperature, the last and the step. The teacher's ECE on validation rows is measured at each, and the
        method's rule chooses τ.
    bins : `int`, optional (default = `10`)
        The number of equal bins of the ECE.
    bin_score : `str`, optional (default = `"accuracy"`)
        What a bin's mean confidence is compared with: its `accuracy`, the mean `f1` of all labels, or `f_avg`, the
        mean F1 of the scored labels, as in the CKD authors' code.
    scorers : `Optional[dict[str, Any]]`, optional (default = `None`)
        The teachers that a program gave as Scorers, by their names in `teacher`. A config leaves this out.
    """

    def __init__(
        self,
        serialization_dir: str,
        teacher: Optional[Union[str, list[str]]] = None,
        grid: Optional[list[float]] = None,
        bins: int = 10,
        bin_score: str = "accuracy",
        scorers: Optional[dict[str, Any]] = None,
    ) -> None:
        super().__init__(serialization_dir)
        self.teachers = [teacher] if isinstance(teacher, str) else list(teacher or [])
        self.grid = temperature_grid(*(grid or ()))
        self.scorers = scorers
        self.bins = bins
        self.bin_score = bin_score

    def on_start(self, trainer: Any, is_primary: bool = True, **kwargs: Any) -> None:
        if not isinstance(trainer, CalibratedTrainer):
            raise InputError("The calibration callback needs the trainer of type 'calibrated'.")
        if self.teachers:
            self._bring_teacher(trainer, is_primary)

    def on_epoch(self, trainer: Any, *args: Any, **kwargs: Any) -> None:
        if trainer.scored:
            trainer.model.temperature.fill_(trainer.scored["source"].temperature(trainer.model.kept))

    def _bring_teacher(self, trainer: CalibratedTrainer, is_primary: bool) -> None:
        model = trainer.model
        if not isinstance(model, Distillation):
            raise InputError("Only the distillation model takes a teacher. Use --set teacher=null.")
        instances = list(trainer.data_loader.iter_instances())
        parts = {
            "train": [source_of(instance).row for instance in instances],
            "validation": self.validation_rows(trainer),
            "test": trainer.data_loader.part("test"),
        }
        logits = self.score_parts(trainer, parts)
        for instance, row_logits in zip(instances, torch.from_numpy(logits["train"]), strict=True):
            instance.add_field("teacher_logits", TensorField(row_logits), model.vocab)
        if not parts["validation"]:
            return

        softmaxes = self.softmaxes(trainer, parts)
        curves = [self._choose_temperature(softmax, logits["validation"]) for softmax in softmaxes]
        if is_primary:
            self._warn_at_edge([softmax.rule for softmax in softmaxes])
            held_out = {part: logits[part] for part in ("validation", "test") if parts[part]}
            mean_curve = [float(np.mean(errors)) for errors in zip(*filter(None, curves), strict=True)]
            self._record(model.labels, softmaxes, held_out, mean_curve)

    def validation_rows(self, trainer: CalibratedTrainer) -> list[Row]:
        """Returns the rows on which τ is chosen."""
        return [source_of(instance).row for instance in trainer.held_out["source"]]

    def softmaxes(self, trainer: CalibratedTrainer, parts: dict[str, list[Row]]) -> list[Softmax]:
        """Returns the choices that the model makes. In the papers, one softmax takes all its logits."""
        model = trainer.model
        gold = {
            "validation": np.array([instance["label"].label for instance in trainer.held_out["source"]]),
            "test": gold_of(parts["test"], model.labels),
        }
        return [Softmax(model.task, slice(None), model.method.temperature_rule, gold)]

    def _choose_temperature(self, softmax: Softmax, logits: np.ndarray) -> list[float]:
        """Fits the rule to the validation rows, and returns the ECE at each τ. Without labels it does neither."""
        labelled = softmax.gold["validation"] >= 0
        if not labelled.any():
            return []
        logits, gold = logits[labelled, softmax.columns], softmax.gold["validation"][labelled]
        curve = ece_curve(logits, gold, self.grid, self.bins, softmax.task.bin_score(self.bin_score))
        softmax.rule.fit(TeacherValidation(logits, gold, self.grid, curve))
        return curve

    def score_parts(self, trainer: CalibratedTrainer, parts: dict[str, list[Row]]) -> dict[str, np.ndarray]:
        """Scores all parts at once, so that each teacher is loaded only once."""
        logger.info("Scoring %d rows with the teacher.", len(parts["train"]))
        rows = [row for part in parts.values() for row in part]
        # Not every teacher can run in fp16 because its student can. With `auto`, each chooses for itself.
        precision = "auto" if trainer.precision == "fp16" else trainer.precision
        logits = teacher_logits(
            self.teachers, rows, trainer.model.labels, str(trainer.cuda_device), precision, self.scorers
        )
        ends = np.cumsum([len(part) for part in parts.values()])
        return dict(zip(parts, np.split(logits, ends[:-1]), strict=True))

    def grid_edges(self) -> list[float]:
        """Returns the temperatures beyond which a better τ may lie."""
        return [self.grid[0], self.grid[-1]]

    def _warn_at_edge(self, rules: list[TemperatureRule]) -> None:
        chosen = {rule.temperature for rule in rules if isinstance(rule, MinEce)}
        for temperature in sorted(chosen.intersection(self.grid_edges())):
            logger.warning(
                "The teacher's best τ, %g, is at the edge of the grid. The temperature_grid setting widens it.",
                temperature,
            )

    def _record(
        self, names: list[str], softmaxes: list[Softmax], held_out: dict[str, np.ndarray], curve: list[float]
    ) -> None:
        """Writes down the teacher as it taught. Where τ differs by row or by softmax, `temperature` is its mean."""
        run = Run(Path(self.serialization_dir))
        record: dict[str, Any] = {"format": runs.FORMAT, "archives": self.teachers, "ece": {}}
        for part, logits in held_out.items():
            temperatures = []
            errors = []
            labels = []
            for task, columns, rule, gold in softmaxes:
                temperatures.append(rule(torch.from_numpy(logits[:, columns]).double()).numpy())
                probabilities = probabilities_at(logits[:, columns], temperatures[-1])
                labelled = gold[part] >= 0
                if labelled.any():
                    errors.append(ece(probabilities[labelled], gold[part][labelled], self.bins))
                labels.append([task.labels[index] if index >= 0 else None for index in gold[part]])
            if part == "validation":
                record["temperature"] = round(float(np.mean(temperatures)), 6)
            if errors:
                record["ece"][part] = float(np.mean(errors))
            rows = zip(zip(*labels, strict=True), logits.tolist(), np.mean(temperatures, axis=0).tolist(), strict=True)
            lines = (
                {
                    "label": row_labels[0],
                    "labels": list(row_labels),
                    "logits": dict(zip(names, row_logits, strict=True)),
                    "temperature": temperature,
                }
                for row_labels, row_logits, temperature in rows
            )
            storage.write_lines(run.predictions_file(f"teacher_{part}"), lines)
        storage.write_json(run.teacher_file, record | {"grid": self.grid, "ece_by_temperature": curve})
