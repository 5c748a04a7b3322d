import pytest
import torch
import transformers

from allennlp_kd.models import fast_cpu, fast_gpu
from allennlp_kd.models.transformer import classifier_logits

pytestmark = [
    pytest.mark.skipif(not fast_gpu.supports(transformers.BertConfig()), reason="torch has no fused attention"),
    pytest.mark.parametrize("model_type", fast_cpu.FAST_MODEL_TYPES),
]
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def model_and_batch(model_type, device, **options):
    sizes = {"vocab_size": 30, "hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2}
    config = transformers.AutoConfig.for_model(model_type, **sizes, initializer_range=0.5, **options)
    torch.manual_seed(0)
    model = transformers.AutoModelForSequenceClassification.from_config(config).double()
    mask = torch.arange(9) < torch.tensor([[9], [2], [5]])
    ids = torch.randint(3, 30, (3, 9)).masked_fill(~mask, config.pad_token_id)
    batch = {"token_ids": ids, "type_ids": torch.randint(2, (3, 9)), "mask": mask}
    return model.to(device), {name: values.to(device) for name, values in batch.items()}


def test_logits_and_gradients_equal_hugging_faces(model_type):
    model, batch = model_and_batch(model_type, DEVICE)
    ours = fast_cpu.head_logits(model.eval(), fast_gpu.states(model.base_model, **batch)[:, :1])
    theirs = model(batch["token_ids"], attention_mask=batch["mask"].long(), token_type_ids=batch["type_ids"]).logits
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(
        *(torch.autograd.grad(logits.square().sum(), list(model.parameters())) for logits in (ours, theirs))
    )


def test_attention_has_its_dropout_in_training(model_type):
    model, batch = model_and_batch(model_type, DEVICE, hidden_dropout_prob=0.0)
    first, second = (fast_gpu.states(model.train().base_model, **batch) for _ in range(2))
    assert not first.equal(second)


def test_a_step_reads_no_value_back(model_type):
    """The `meta` device holds no values, so that reading one fails."""
    model, batch = model_and_batch(model_type, "meta")
    classifier_logits(model.train(), batch).sum().backward()
    assert all(parameter.grad is not None for parameter in model.parameters())
