"""One checkpoint, in one file, replaced atomically."""

import logging
import pickle
import time
from pathlib import Path
from typing import Any, Optional

from allennlp.training.checkpointer import Checkpointer
from allennlp.training.trainer import Trainer, TrainerCheckpoint

from allennlp_kd.plugin.archives.archive import save_tensors
from allennlp_kd.plugin.compat.pickles import load_tensors
from allennlp_kd.store import runs, storage
from allennlp_kd.store.runs import Run

logger = logging.getLogger(__name__)


@Checkpointer.register("atomic")
class AtomicCheckpointer(Checkpointer):
    """
    Keeps one checkpoint, which holds the best weights too, so that no kill can leave it at odds with them.

    Registered as a `Checkpointer` with name "atomic".

    # Parameters

    serialization_dir : `str`
        The run's directory, which AllenNLP gives.
    every_seconds : `float`, optional (default = `60.0`)
        It saves after a validation if this many seconds have passed since it last did.
    """

    def __init__(self, serialization_dir: str, every_seconds: float = 60.0) -> None:
        super().__init__(serialization_dir)
        self.path = Run(Path(serialization_dir)).checkpoint
        self.every_seconds = every_seconds
        self.restored: dict[str, Any] = {}
        self._saved_at = time.monotonic()

    def maybe_save_checkpoint(self, *args: Any) -> bool:
        """Saves nothing: AllenNLP asks before it has recorded the best weights, which is too early."""
        return False

    def save_if_due(self, trainer: Trainer) -> None:
        """Saves the trainer's state, unless the last checkpoint is recent."""
        if time.monotonic() - self._saved_at < self.every_seconds:
            return
        state = trainer.get_checkpoint_state()
        if state:
            save_tensors({"format": runs.FORMAT, "model": state.model_state, "trainer": state.trainer_state}, self.path)
            self._saved_at = time.monotonic()

    def load_checkpoint(self) -> Optional[TrainerCheckpoint]:
        if not self.path.is_file():
            return None
        try:
            stored = storage.checked(load_tensors(self.path, map_location="cpu"), runs.FORMAT, self.path)
        except (RuntimeError, OSError, EOFError, pickle.UnpicklingError):
            logger.warning("%s is damaged, so this run starts again from its first step.", self.path)
            return None
        self.restored = stored["trainer"]
        return TrainerCheckpoint(stored["model"], stored["trainer"])
