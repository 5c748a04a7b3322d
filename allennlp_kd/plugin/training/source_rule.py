"""What the `source` rule would have kept, noted in a run that the `target` rule chooses for.

Neither rule changes a step of training, so one training can serve both.
"""

from pathlib import Path
from typing import Any, Optional

import torch
from allennlp.training import TrainerCallback

from allennlp_kd.models.student import learnt_state
from allennlp_kd.plugin.archives.archive import save_tensors
from allennlp_kd.plugin.training.trainer import CalibratedTrainer
from allennlp_kd.store import runs
from allennlp_kd.store.runs import Run


@TrainerCallback.register("source_rule")
class SourceRule(TrainerCallback):
    """
    Writes the weights that the source domain's validation rows choose, and that rule's metrics of each validation.

    It writes nothing if the trainer's validations steer its steps, as the two rules then train different models.

    Registered as a `TrainerCallback` with name "source_rule". It needs the "calibrated" trainer.

    # Parameters

    serialization_dir : `str`
        The run's directory, which AllenNLP gives.
    """

    def __init__(self, serialization_dir: str) -> None:
        super().__init__(serialization_dir)
        self.validations: list[dict[str, float]] = []
        self.weights: dict[str, torch.Tensor] = {}

    def on_epoch(self, trainer: CalibratedTrainer, metrics: dict[str, Any], epoch: int, **kwargs: Any) -> None:
        model = trainer.model
        student, judged = trainer.judged(["source"], epoch)
        if all(judged["merit"] > earlier["merit"] for earlier in self.validations):
            kept_by_target = model.kept
            model.keep(student)
            self.weights = learnt_state(model)
            model.keep(kept_by_target)
        self.validations.append(judged)

    def on_end(self, trainer: CalibratedTrainer, epoch: Optional[int], is_primary: bool, **kwargs: Any) -> None:
        # A run that was interrupted has no last epoch.
        saw_every_validation = epoch == len(self.validations) - 1
        if is_primary and saw_every_validation and trainer.only_watches_validations:
            save_tensors({"format": runs.FORMAT, **self.state_dict()}, Run(Path(self.serialization_dir)).by_source_file)

    def state_dict(self) -> dict[str, Any]:
        return {"validations": self.validations, "weights": self.weights}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.validations = state_dict["validations"]
        self.weights = state_dict["weights"]
