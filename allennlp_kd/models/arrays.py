"""Fitted arrays as part of a model's weights."""

import json
from typing import Any

import numpy as np
import torch


class Arrays(torch.nn.Module):
    """Holds the buffers `ARRAYS`, whose sizes are known only once it is fitted or loaded. `names` holds JSON."""

    ARRAYS: tuple[str, ...]

    def reserve(self) -> None:
        for name in self.ARRAYS:
            self.register_buffer(name, torch.zeros(0))

    def _store(self, tensors: dict[str, torch.Tensor]) -> None:
        for name, tensor in tensors.items():
            setattr(self, name, tensor.to(getattr(self, name).device))
        self.__dict__.pop("scorer", None)

    def _load_from_state_dict(self, state: dict[str, torch.Tensor], prefix: str, *args: Any) -> None:
        self._store({name: state[prefix + name] for name in self.ARRAYS if prefix + name in state})
        super()._load_from_state_dict(state, prefix, *args)

    def store(self, names: Any, **arrays: np.ndarray) -> None:
        encoded = torch.frombuffer(bytearray(json.dumps(names).encode()), dtype=torch.uint8).clone()
        self._store({"names": encoded} | {name: torch.tensor(array).float() for name, array in arrays.items()})

    def stored(self) -> list[Any]:
        """In the order of `ARRAYS`."""
        arrays = {name: getattr(self, name).cpu().numpy() for name in self.ARRAYS}
        return list((arrays | {"names": json.loads(arrays["names"].tobytes())}).values())
