"""A Hugging Face model folder that needs neither AllenNLP nor this package."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save

from allennlp_kd.data.evidence import in_words
from allennlp_kd.data.guards import check_outputs
from allennlp_kd.errors import InputError
from allennlp_kd.inference.classifier import Classifier
from allennlp_kd.models.blend import Blend
from allennlp_kd.models.checkpoints import output_layer
from allennlp_kd.models.transformer import TransformerPair
from allennlp_kd.readers import pretrained
from allennlp_kd.runtime.card import UNCALIBRATED


def _notes(classifier: Classifier) -> list[str]:
    """What a user of the exported model must do that the archive did by itself."""
    card, settings = classifier.card, classifier.card.settings
    steps = []
    if card.view != "lexical":
        steps.append(f"masked in the {card.view} view")
    if settings and classifier.reader.task == "verification" and settings.evidence != "first":
        steps.append(f"shortened to {in_words(settings.evidence_sentences, settings.evidence == 'lead')}")
    if settings and classifier.reader.task == "stance" and settings.clean:
        steps.append("cleaned of links and emoji, lower-cased, with hashtags split")
    produce = "`allennlp kd-delex FILE --archive model.tar.gz` produces it."
    notes = [f"This model needs input that is {' and '.join(steps)}. {produce}"] if steps else []
    if (indexer := classifier.reader.pair_indexer) and (indexer.hypothesis or indexer.swapped):
        first, second = indexer.as_given(*(f"<{name}>" for name in classifier.layout.names))
        notes.append(f"This model reads the pair {code(first)}, {code(second)}.")
    if isinstance(classifier.model.student, Blend):
        notes.append("The archive is a blend. This is its encoder alone, with that encoder's own scores.")
        if "calibration" in card.scores and not card.encoder_temperature:
            notes.append("Its recalibration is not part of this model. Run kd-calibrate again, and export the result.")
    if card.abstention:
        notes.append("The archive's threshold for abstaining is not part of this model.")
    if card.saw_held_out_text:
        notes.append("Training was allowed to see validation and test text, without labels.")
    return notes


def code(text: Any) -> str:
    """Users' names as Markdown that cannot end its table cell or turn into markup."""
    return "`" + " ".join(str(text).replace("`", "'").replace("|", "\\|").split()) + "`"


def score_table(scores: dict[str, dict[str, float]]) -> str:
    names = list(dict.fromkeys(name for own in scores.values() for name in own))
    table = [["", *scores], ["---"] * (len(scores) + 1)]
    table += [[code(name), *(f"{own[name]:.3f}" if name in own else "" for own in scores.values())] for name in names]
    return "\n".join("| " + " | ".join(row) + " |" for row in table)


def _model_card(classifier: Classifier, scores: dict[str, dict[str, float]], temperature: float, folder: Path) -> str:
    card, (first, second) = classifier.card, classifier.reader.layout.names
    example = {"text": f"the {first}"} | ({"text_pair": f"the {second}"} if card.targets or first == "claim" else {})
    if (indexer := classifier.reader.pair_indexer) and (indexer.hypothesis or indexer.swapped):
        texts = indexer.as_given(example["text"], example.get("text_pair", ""))
        example = dict(zip(("text", "text_pair"), texts, strict=True))
    return "\n\n".join(
        [
            "---\nlibrary_name: transformers\npipeline_tag: text-classification\n---",
            f"# A {'calibrated ' * card.is_calibrated}{classifier.reader.task} classifier",
            f"Trained from {code(card.settings and card.settings.encoder)} with allennlp_kd {card.version}, on "
            f"{sum(card.training_rows.values()):,} rows. Labels: {', '.join(map(code, classifier.labels))}."
            + (f" Targets: {', '.join(map(code, card.targets[:50]))}." if card.targets else ""),
            "```python\nfrom transformers import pipeline\n\n"
            f'classify = pipeline("text-classification", {json.dumps(folder.name)}, top_k=None, truncation=True)\n'
            f"classify({json.dumps(example)})\n```",
            *_notes(classifier),
            "The archive also tidies white space and "
            + ("undoes HTML escapes." if first == "text" else "the spacing of punctuation."),
            "## Scores",
            score_table(scores),
            f"The temperature, {temperature:.3f}, is folded into the head, so the softmax gives calibrated "
            "probabilities. It was fitted on the validation or calibration rows, whose ECE is therefore "
            "optimistic, and it may not hold in another domain."
            if card.is_calibrated
            else UNCALIBRATED,
        ]
    )


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Yields a place to fill. It becomes `folder` only if the block ends without error."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists already, and is left as it is. Name a new or empty folder.")
    check_outputs([folder], [])
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        yield Path(scratch, "model")
        # Windows renames nothing onto a folder, not even an empty one.
        if folder.exists():
            folder.rmdir()
        Path(scratch, "model").rename(folder)


def export(archive: str, folder: Path) -> list[str]:
    """Writes the folder, whole or not at all, and returns what its user must know."""
    classifier = Classifier.load(archive, "cpu")
    card, student, temperature = classifier.card, classifier.model.student, classifier.temperature
    if isinstance(student, Blend):
        student, temperature = student.encoder, card.encoder_temperature or float(student.temperatures[0])
    indexer = classifier.reader.pair_indexer
    if hasattr(student, "members"):
        raise InputError(
            f"{archive} holds a committee, which transformers cannot run. Export its student, which kd-fit trains "
            "if it is given --unlabelled FILE or --set keep=student, or add --format onnx."
        )
    if not isinstance(student, TransformerPair) or indexer is None:
        raise InputError(
            f"{archive} holds a {type(student).__name__} model, which transformers cannot run. Use allennlp "
            "kd-predict with it, add --format onnx, or train with --set student=transformer_pair."
        )
    model = student.transformer
    with torch.no_grad():
        for parameter in output_layer(model).parameters():
            parameter /= temperature
    spelt = list(map(str, classifier.spelt_labels))
    model.config.id2label, model.config.label2id = dict(enumerate(spelt)), {name: i for i, name in enumerate(spelt)}
    model.config.architectures = [type(model).__name__]
    indexer.tokenizer.model_max_length = indexer.max_length
    with new_folder(folder) as staged:
        model.config.save_pretrained(str(staged))
        pretrained.save_tokenizer(indexer.tokenizer, staged)
        weights = {name: tensor.contiguous().clone() for name, tensor in model.state_dict().items()}
        # safetensors' own writer makes a file that only its owner can read.
        (staged / "model.safetensors").write_bytes(save(weights, metadata={"format": "pt"}))
        (staged / "README.md").write_text(
            _model_card(classifier, card.encoder_scores or card.scores, temperature, folder.resolve()) + "\n",
            encoding="utf-8",
        )
    return _notes(classifier)
