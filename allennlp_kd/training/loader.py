"""Batches of similar length, in an order that depends only on the seed and the epoch."""

import math
from collections.abc import Iterator
from typing import Any, Optional

import numpy as np
import torch
from allennlp.data import DataLoader, DatasetReader, Instance, Vocabulary

from allennlp_kd.data.rows import Row
from allennlp_kd.inference.scoring import length_of, tensors_of
from allennlp_kd.training import workers
from allennlp_kd.training.unlabelled import UnlabelledRows

LENGTH_NOISE = 0.1
"""Lengths are jittered by this share before sorting, so that batches differ between epochs."""


@DataLoader.register("by_length")
class ByLengthLoader(DataLoader):
    """Registered as `by_length`. Holds all rows in memory, tokenised once and padded only to their batch.

    Every worker holds every row and takes its share of the batches.
    """

    def __init__(
        self,
        reader: DatasetReader,
        data_path: Any,
        batch_size: int = 32,
        seed: int = 0,
        unlabelled: Optional[UnlabelledRows] = None,
    ) -> None:
        reader._set_distributed_info(None)
        self.reader, self.data_path, self.batch_size, self.seed = reader, data_path, batch_size, seed
        self.labelled = list(reader.read(data_path))
        self.unlabelled: list[Instance] = []
        self._unlabelled_per_epoch = 0
        if unlabelled:
            self.unlabelled = self.instances_of(unlabelled.rows(reader, reader.parts(data_path), seed))
            self._unlabelled_per_epoch = (
                len(self.unlabelled) if unlabelled.most else unlabelled.per_epoch(len(self.labelled))
            )
        self.device = torch.device("cpu")
        self._lengths = np.zeros(0)
        self._epochs_iterated = 0

    @property
    def out_of_fold(self) -> bool:
        return hasattr(self.data_path, "items") and bool(self.data_path.get("out_of_fold", False))

    def part(self, name: str) -> list[Row]:
        """Another part of the same selection of rows. A plain path has no others."""
        return self.reader.parts(self.data_path).get(name, []) if hasattr(self.data_path, "items") else []

    def instances_of(self, rows: list[Row]) -> list[Instance]:
        instances = self.reader.instances(rows)
        for instance in instances:
            self.reader.apply_token_indexers(instance)
        return instances

    def iter_instances(self) -> Iterator[Instance]:
        return iter(self.labelled + self.unlabelled)

    def index_with(self, vocab: Vocabulary) -> None:
        for instance in self.iter_instances():
            instance.index_fields(vocab)
        self._lengths = np.array([length_of(instance) for instance in self.iter_instances()])

    def set_target_device(self, device: torch.device) -> None:
        self.device = device

    def __len__(self) -> int:
        """This worker's batches in one epoch."""
        batches = math.ceil((len(self.labelled) + self._unlabelled_per_epoch) / self.batch_size)
        return math.ceil(batches / workers.share()[1])

    def batches(self, epoch: int) -> list[list[Instance]]:
        generator = np.random.default_rng([self.seed, epoch])
        drawn = np.arange(self._unlabelled_per_epoch) + epoch * self._unlabelled_per_epoch
        rows = np.concatenate(
            [np.arange(len(self.labelled)), len(self.labelled) + drawn % max(len(self.unlabelled), 1)]
        )
        noise = generator.uniform(1 - LENGTH_NOISE, 1 + LENGTH_NOISE, len(rows))
        rows = rows[np.argsort(self._lengths[rows] * noise)]
        starts = generator.permutation(np.arange(0, len(rows), self.batch_size))
        # All workers must take as many steps, so the first batches fill up the last round.
        rank, count = workers.share()
        instances = list(self.iter_instances())
        own = np.resize(starts, len(self) * count)[rank::count]
        return [[instances[row] for row in rows[start : start + self.batch_size]] for start in own]

    def __iter__(self) -> Iterator[dict[str, Any]]:
        self._epochs_iterated += 1
        return (tensors_of(batch, self.device) for batch in self.batches(self._epochs_iterated - 1))
