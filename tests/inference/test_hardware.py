import pytest
import torch

from allennlp_kd import api
from allennlp_kd.inference import hardware
from allennlp_kd.inference.classifier import Classifier


def test_an_apple_gpu_is_taken_only_on_request_and_runs_in_float32(archive, monkeypatch):
    """No Apple GPU is used: the model is moved to `meta` in its place."""
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    moved, move = [], torch.nn.Module.to
    monkeypatch.setattr(torch.nn.Module, "to", lambda self, device: moved.append(device.type) or move(self, "meta"))
    classifier = Classifier.load(archive, "mps", "auto")
    assert (moved, classifier.precision) == (["mps"], "fp32")
    assert torch.float64 not in {tensor.dtype for tensor in classifier.model.state_dict().values()}
    assert hardware.choose_device("auto").type != "mps"
    with pytest.raises(api.InputError, match="fp32 only"):
        hardware.choose_precision("bf16", torch.device("mps"))


def test_a_device_that_is_absent_or_unknown_is_named(archive, stance, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    assert "sees no Apple GPU" in stance.but(device="mps").failure(tmp_path / "run")
    with pytest.raises(api.InputError, match="no device 'gpu'"):
        api.load(archive, "gpu")
