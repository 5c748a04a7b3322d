"""A Hugging Face model folder, which needs neither AllenNLP nor this package."""

import json
import re
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save

from allennlp_kd.data.evidence import describe_rule
from allennlp_kd.encoders.int8_student import NOT_ROUNDED, InInt8, int8_students
from allennlp_kd.errors import InputError
from allennlp_kd.export.markdown import code, labels_and_targets, score_table, shared_scores
from allennlp_kd.export.staging import new_folder
from allennlp_kd.model.answers import Output
from allennlp_kd.model.card import UNCALIBRATED
from allennlp_kd.models.checkpoints import output_layer
from allennlp_kd.models.transformer import TransformerPair
from allennlp_kd.plugin.archives.classifier import Classifier
from allennlp_kd.plugin.models.blend import Blend
from allennlp_kd.readers import pretrained
from allennlp_kd.readers.pair_indexer import PairIndexer

LONGEST_NAME = 50


def _preparation(classifier: Classifier) -> list[str]:
    """Returns what the archive does to a row before it is tokenized, beyond tidying it."""
    card = classifier.card
    settings = card.settings
    steps = []
    if card.view != "lexical":
        steps.append(f"masked in the {card.view} view")
    if settings and classifier.reader.task == "verification" and settings.evidence != "first":
        steps.append(f"shortened to {describe_rule(settings.evidence_sentences, settings.evidence)}")
    if settings and classifier.reader.task == "stance" and settings.clean:
        steps.append("cleaned of links and emoji, lower-cased, with hashtags split")
    return steps


def _notes(classifier: Classifier, indexer: PairIndexer) -> list[str]:
    """Returns what a user of the exported model must do that the archive did by itself."""
    card = classifier.card
    notes = []
    steps = _preparation(classifier)
    if steps:
        notes.append(
            f"This model needs input that is {' and '.join(steps)}. "
            "`allennlp kd-delex FILE --archive model.tar.gz` produces it."
        )
    if indexer.hypothesis or indexer.swapped:
        first, second = indexer.as_given(*(f"<{name}>" for name in classifier.layout.names))
        notes.append(f"This model reads the pair {code(first)}, {code(second)}.")
    if isinstance(classifier.model.student, Blend):
        notes.append("The archive is a blend. This is its encoder alone, with that encoder's own scores.")
        if "calibration" in card.scores and not card.encoder_temperature:
            notes.append("Its recalibration is not part of this model. Run kd-calibrate again, and export the result.")
    if int8_students(classifier.model):
        notes.append(NOT_ROUNDED)
    if any(head.abstention for head in card.heads):
        notes.append("The archive's threshold for abstaining is not part of this model.")
    if card.saw_held_out_text:
        notes.append("Training was allowed to see validation and test text, without labels.")
    return notes


def _example(classifier: Classifier, indexer: PairIndexer) -> dict[str, str]:
    """Returns an input for the pipeline, worded as the model reads it."""
    first, second = classifier.layout.names
    reads_second = bool(classifier.card.targets) or first == "claim"
    text, text_pair = indexer.as_given(f"the {first}", f"the {second}" if reads_second else "")
    return {"text": text, "text_pair": text_pair} if text_pair else {"text": text}


def _thresholds(output: Output) -> list[str]:
    """A pipeline gives each of several labels its probability, and does not say which apply."""
    if not output.question.several:
        return []
    thresholds = (
        f"{code(label)} {card.threshold:.3f}" for label, card in zip(output.labels, output.cards, strict=True)
    )
    return [f"A label applies where its probability reaches its threshold: {', '.join(thresholds)}."]


def _model_card(
    classifier: Classifier, output: Output, indexer: PairIndexer, temperatures: Sequence[float], folder: Path
) -> str:
    card = classifier.card
    task = classifier.reader.task
    tidying = "undoes HTML escapes" if classifier.layout.names[0] == "text" else "the spacing of punctuation"
    listed = ", ".join(f"{temperature:.3f}" for temperature in temperatures)
    calibration = (
        f"The temperature, {listed}, is folded into the head, so the pipeline gives calibrated "
        "probabilities. It was fitted on the validation or calibration rows, whose ECE is therefore "
        "optimistic, and it may not hold in another domain."
    )
    blocks = [
        "---\nlibrary_name: transformers\npipeline_tag: text-classification\n---",
        f"# A calibrated {task} classifier" if card.is_calibrated else f"# A {task} classifier",
        f"Trained from {code(card.settings and card.settings.encoder)} with allennlp_kd {card.version}, on "
        f"{card.labelled_rows:,} rows. {labels_and_targets(card, output.labels)}",
        "```python\nfrom transformers import pipeline\n\n"
        f'classify = pipeline("text-classification", {json.dumps(folder.as_posix())}, top_k=None, truncation=True)\n'
        f"classify({json.dumps(_example(classifier, indexer))})\n```",
        *_thresholds(output),
        *_notes(classifier, indexer),
        f"The archive also tidies white space and {tidying}.",
        "## Scores",
        score_table(shared_scores(card, card.encoder_scores or card.scores)),
        calibration if card.is_calibrated else UNCALIBRATED,
    ]
    return "\n\n".join(blocks) + "\n"


def _encoder_of(classifier: Classifier, archive: str) -> TransformerPair:
    """Returns the part of the archive that transformers can run."""
    student = classifier.model.student
    if isinstance(student, Blend):
        student = student.encoder
    if isinstance(student, InInt8):
        student = student.student
    if hasattr(student, "members"):
        raise InputError(
            f"{archive} holds a committee, which transformers cannot run. Export its student, which kd-fit trains "
            "if it is given --unlabelled FILE or --set keep=student, or add --format onnx."
        )
    if not isinstance(student, TransformerPair) or classifier.reader.pair_indexer is None:
        raise InputError(
            f"{archive} holds a {type(student).__name__} model, which transformers cannot run. Use allennlp "
            "kd-predict with it, add --format onnx, or train with --set student=transformer_pair."
        )
    return student


def _temperatures_of(classifier: Classifier, output: Output) -> list[float]:
    """Returns the temperature that calibrates the encoder for each of a question's heads."""
    student = classifier.model.student
    if isinstance(student, Blend):
        return [classifier.card.encoder_temperature or float(student.temperatures[0])] * len(output.cards)
    return [card.temperature for card in output.cards]


def _for_question(transformer: Any, output: Output, temperatures: Sequence[float]) -> Any:
    """Returns a copy whose last layer gives one question's calibrated logits. Each of several labels has a sigmoid."""
    model = deepcopy(transformer)
    for parameter in output_layer(model).parameters():
        by_head = zip(parameter.data[output.columns].chunk(len(temperatures)), temperatures, strict=True)
        calibrated = torch.cat([of_head / temperature for of_head, temperature in by_head])
        parameter.data = calibrated[1::2] - calibrated[::2] if output.question.several else calibrated
    labels = list(map(str, output.labels))
    model.config.id2label = dict(enumerate(labels))
    model.config.label2id = {label: position for position, label in enumerate(labels)}
    model.config.architectures = [type(model).__name__]
    if output.question.several:
        model.config.problem_type = "multi_label_classification"
    return model


def _write_model(model: Any, indexer: PairIndexer, folder: Path) -> None:
    model.config.save_pretrained(str(folder))
    pretrained.save_tokenizer(indexer.tokenizer, folder)
    weights = {name: tensor.contiguous().clone() for name, tensor in model.state_dict().items()}
    # safetensors' own writer makes a file that only its owner can read.
    (folder / "model.safetensors").write_bytes(save(weights, metadata={"format": "pt"}))


def export_huggingface(archive: str, folder: Path) -> list[str]:
    """Writes the folder, whole or not at all, and returns what its user must know.

    # Parameters

    archive : `str`
        An archive, or the directory of a run.
    folder : `Path`
        It must be new or empty.
    """
    classifier = Classifier.load(archive, "cpu")
    notes = []
    if classifier.cascade:
        assert isinstance(classifier.cascade.student, Classifier)
        classifier = classifier.cascade.student
        notes.append("The archive is a cascade. This is its student alone. For the whole, add --format onnx.")
    student = _encoder_of(classifier, archive)
    indexer = classifier.reader.pair_indexer
    assert indexer is not None
    indexer.tokenizer.model_max_length = indexer.max_length
    with new_folder(folder) as staged:
        for number, output in enumerate(classifier.outputs, 1):
            # A pipeline answers one question. Like a prediction's columns, its folder has that question's prefix.
            name = output.prefix and f"{number}_" + re.sub(r"\W+", "_", output.prefix)[:LONGEST_NAME].strip("_")
            temperatures = _temperatures_of(classifier, output)
            _write_model(_for_question(student.transformer, output, temperatures), indexer, staged / name)
            model_card = _model_card(classifier, output, indexer, temperatures, Path(folder.resolve().name, name))
            (staged / name / "README.md").write_text(model_card, encoding="utf-8")
            if name:
                notes.append(f"The question {output.question.name} is in {folder / name}.")
    return notes + _notes(classifier, indexer)
