"""What `kd-fit` decides for the user: the members of each effort, the student, and how much of a row is read."""

import logging
from collections import Counter
from collections.abc import Sequence
from typing import Any

from allennlp_kd.committee.embeddings import FEW_LABELS
from allennlp_kd.committee.zero_shot import LARGE
from allennlp_kd.data.definitions import texts_by_label
from allennlp_kd.data.hypotheses import OPPOSITE, STANCE, hypotheses_for
from allennlp_kd.data.labels import matching_positions, mean_entailment
from allennlp_kd.data.language import is_english
from allennlp_kd.data.rows import Row
from allennlp_kd.errors import InputError
from allennlp_kd.fitting import codebook_recipes, long_texts, small_student, unlabelled
from allennlp_kd.fitting.components.pool import Pool
from allennlp_kd.fitting.members import member_config, member_encoders
from allennlp_kd.fitting.reading import given_codebook
from allennlp_kd.hub.loading import megabytes_to_download
from allennlp_kd.hub.pins import PINS
from allennlp_kd.plugin.configs.request import Request
from allennlp_kd.plugin.inputs.lengths import fitting_length, pairs_to_measure
from allennlp_kd.plugin.inputs.model_overview import MULTILINGUAL
from allennlp_kd.plugin.inputs.reading import Data
from allennlp_kd.plugin.models.baselines.linear import MAX_TARGETS
from allennlp_kd.plugin.running.checks import refuse_idle
from allennlp_kd.plugin.running.training import pace
from allennlp_kd.readers import pretrained, word_vectors
from allennlp_kd.report.labels import listed
from allennlp_kd.settings import DEFAULTS, Settings, type_of
from allennlp_kd.statistics.scores import Task, spelt_alike

logger = logging.getLogger(__name__)

_MINILM = {"type": "embeddings", "encoder": "sentence-transformers/all-MiniLM-L6-v2"}
_E5 = {"type": "embeddings", "encoder": "intfloat/e5-small-v2", "prefix": "query: "}
_MPNET = {"type": "embeddings", "encoder": "sentence-transformers/all-mpnet-base-v2"}
_XSMALL = {"type": "entailment", "encoder": "cross-encoder/nli-deberta-v3-xsmall"}
_BASE = {"type": "entailment", "encoder": "cross-encoder/nli-deberta-v3-base"}
_ANY_VECTORS = {"type": "embeddings", "encoder": MULTILINGUAL}
_ANY_ENTAILMENT = {"type": "entailment", "encoder": "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli"}
_ANY_ZERO_SHOT = _ANY_ENTAILMENT | {"type": "zero_shot"}

ENGLISH: dict[str, list[Any]] = {
    "quick": ["ngrams", _MINILM, _E5],
    "standard": ["ngrams", _E5, LARGE],
    "best": ["ngrams", _E5, _MPNET, LARGE, _XSMALL, _BASE],
}
WITHOUT_LABELS: dict[str, list[Any]] = {"quick": [_XSMALL], "standard": [LARGE], "best": [LARGE]}
CLAIMS_WITHOUT_LABELS: dict[str, list[Any]] = {
    "quick": [_XSMALL],
    "standard": [_XSMALL, _BASE],
    "best": [_XSMALL, _BASE],
}
"""The zero-shot checkpoint has no output that tells a refuted claim from one without evidence."""
OTHER_LANGUAGES: dict[str, list[Any]] = {
    "quick": ["ngrams", _ANY_VECTORS],
    "standard": ["ngrams", _ANY_VECTORS, _ANY_ENTAILMENT],
    "best": [
        "ngrams",
        _ANY_VECTORS,
        _ANY_ZERO_SHOT,
        _ANY_ENTAILMENT,
        {"type": "transformer_pair", "encoder": "FacebookAI/xlm-roberta-base"},
    ],
}
MOST_HYPOTHESES = 5
"""Each hypothesis costs a pass over the rows. With more labels than this, `standard` has no member that tests them."""

FEWEST_ROWS = 3
FEW_ROWS = 20


def _check_settings(settings: Settings, data: Data) -> None:
    if settings.views:
        raise InputError("The setting members or effort would replace the views. Leave one out.")
    if settings.teacher:
        refuse_idle(["teacher"])
    if settings.wanted_accuracy and not data.dataset("validation").has_labels:
        raise InputError("The setting wanted_accuracy needs labelled rows to check it on. Give some, or leave it out.")
    if settings.swap_names and not data.parts.get("test"):
        raise InputError("With a committee, swap_names needs rows that it has not learnt from. Add --test FILE.")


def _check_labels(rows: Sequence[Row]) -> None:
    texts = texts_by_label(rows)
    for label, count in sorted(texts.items(), key=lambda item: item[1]):
        if count < FEWEST_ROWS:
            where = next(row.where for row in rows if row.label == label)
            raise InputError(
                f"{where}: only {count} distinct text(s) have the label {label!r}, too few to learn and check it. "
                f"Label at least {FEWEST_ROWS}, and better {FEW_ROWS}, or give those rows another label or a blank one."
            )
    rare = [f"{label!r} ({count})" for label, count in texts.items() if count < FEW_ROWS]
    if rare:
        logger.warning("These labels have under %d texts, so they will often be missed: %s.", FEW_ROWS, listed(rare))


def _warn_of_rare_targets(rows: Sequence[Row]) -> None:
    targets = Counter(filter(None, spelt_alike([row.target for row in rows])))
    rare = [f"{name!r} ({count})" for name, count in targets.items() if count < FEW_ROWS]
    if not rare or len(targets) > MAX_TARGETS:
        return
    logger.warning("These targets have under %d labelled rows, so trust them less: %s.", FEW_ROWS, listed(rare))


def _untrained(member: Any, has_default_hypothesis: bool) -> dict[str, Any]:
    """Only members that were trained for entailment can answer without labels."""
    config = member_config(member)
    if config["type"] == "llm":
        return config
    if config["type"] == "zero_shot":
        return config | {"pretrained_head": True}
    if config["type"] != "entailment":
        raise InputError(
            f"The member {type_of(member)} needs labelled rows. Give some, or leave the setting members out."
        )
    return {"opposite": OPPOSITE} | config if has_default_hypothesis else config


def _members_without_labels(settings: Settings, task: Task, english: bool) -> list[Any]:
    is_supported_or_not = len(task.labels) == 2 and not matching_positions(["contradiction"], task.labels)
    by_effort = WITHOUT_LABELS if task.kind == "stance" or is_supported_or_not else CLAIMS_WITHOUT_LABELS
    members = settings.members or (by_effort[str(settings.effort)] if english else [_ANY_ENTAILMENT])
    if (
        task.kind != "stance"
        and not (settings.members or mean_entailment(task.labels))
        and "entailment" in map(type_of, members)
    ):
        raise InputError(
            f"Without labelled rows, this model cannot tell what {', '.join(task.labels)} mean for a claim. "
            "Use --set labels=supports,refutes,nei or two of those, or label some rows."
        )
    has_default_hypothesis = task.kind == "stance" and hypotheses_for(task.labels, settings.hypothesis) == [STANCE]
    return [_untrained(member, has_default_hypothesis) for member in members]


def _members(settings: Settings, data: Data, english: bool) -> list[Any]:
    by_effort = ENGLISH if english else OTHER_LANGUAGES
    if settings.in_pieces:
        by_effort = long_texts.members(by_effort)
    if codebook := given_codebook(data):
        untrained = WITHOUT_LABELS[settings.effort or "standard"] if english else [_ANY_ZERO_SHOT]
        return codebook_recipes.members(settings, data, codebook, by_effort, untrained)
    if not data.has_labels:
        return _members_without_labels(settings, data.task, english)
    if settings.members:
        return settings.members
    needs_many_passes = data.task.kind == "stance" and len(data.task.labels) > MOST_HYPOTHESES
    if settings.effort == "standard" and needs_many_passes and not settings.hypothesis:
        return [member for member in by_effort["best"] if type_of(member) in ("ngrams", "embeddings")]
    return by_effort[str(settings.effort)]


def _has_chosen_student(request: Request) -> bool:
    return "student" in request.given or request.settings.student != DEFAULTS.student


def _suits_entailment(request: Request, task: Task) -> bool:
    """Says whether the student has one sentence to test, and few labels. Otherwise a sentence encoder learns more."""
    hypothesis = request.from_data.get("hypothesis") or request.settings.hypothesis
    has_one_sentence = isinstance(hypothesis, str) and "{label}" not in hypothesis
    has_sentence = mean_entailment(task.labels) or has_one_sentence or task.kind == "verification"
    return has_sentence and len(task.labels) <= FEW_LABELS


def _kind_of_student(request: Request) -> dict[str, Any]:
    """Returns the settings of the kind of student that learns best from the encoder, unless one was chosen."""
    settings = request.settings
    if _has_chosen_student(request):
        return {}
    config = pretrained.load_config(settings.encoder)
    if not matching_positions(("entailment", "contradiction"), [str(label) for label in config.id2label.values()]):
        return {"student": "pooled_pair"}
    if "frozen_layers" in request.given or settings.frozen_layers:
        return {"student": "entailment_pair"}
    return {"student": "entailment_pair", "frozen_layers": getattr(config, "num_hidden_layers", 0) // 2}


def _with_student(request: Request, data: Data, pool: Pool, english: bool) -> Request:
    if request.settings.encoder == _XSMALL["encoder"] and "encoder" not in request.given:
        if not english:
            request = request.vary(encoder=MULTILINGUAL)
        elif not (_has_chosen_student(request) or _suits_entailment(request, data.task)):
            request = request.vary(encoder=_E5["encoder"])
    if "small_encoder" not in request.given and request.settings.small_encoder:
        # A small student might be larger than one that the user chose, and without labels nothing could judge it.
        if "encoder" in request.given or not data.dataset("validation").has_labels:
            request = request.vary(small_encoder=None)
        elif not english:
            request = request.vary(small_encoder=MULTILINGUAL)
    if not data.dataset("validation").has_labels:
        # There is no ECE by which to choose a temperature.
        request = request.vary(method="kd1")
    if not word_vectors.is_vector_file(request.settings.encoder):
        request = request.vary(**_kind_of_student(request))
    return request.vary(
        **pace(request.settings, len(data.parts["train"]) + len(unlabelled.for_first_student(request.settings, pool)))
    )


def settled(request: Request, data: Data, pool: Pool, teaches: bool = True) -> Request:
    """Returns the request with a value for each setting that is left to the rows. Refuses rows that are too few.

    Unless the committee `teaches`, only a student's encoder that the user has named has a say in `max_length`.
    """
    _check_settings(request.settings, data)
    if codebook := given_codebook(data):
        codebook_recipes.check_labels(codebook, data.parts["train"])
    else:
        _check_labels(data.parts["train"])
    _warn_of_rare_targets(data.parts["train"])
    english = is_english([row.first for row in data.examples])
    if not english:
        logger.info("The text does not look like English, so multilingual encoders are used where none is named.")
    members = _members(request.settings, data, english)
    if data.task.kind == "verification" and data.has_labels and not request.settings.members:
        members = [*members, "coverage"]
    request = request.vary(members=members)
    encoders = member_encoders(request.settings)
    if unlabelled.are_enough(request.settings, data, pool):
        request = _with_student(request, data, pool, english)
        if teaches or "encoder" in request.given:
            encoders.append(request.settings.encoder)
        if teaches and small_student.is_taught(request.settings, pool):
            encoders.append(str(request.settings.small_encoder))
    megabytes = megabytes_to_download(encoders)
    if megabytes:
        logger.info("About %s MB of pretrained models will be downloaded, once.", f"{megabytes:,}")
    if request.settings.max_length is None:
        pairs = pairs_to_measure([*data.parts["train"], *pool.taught], data.reader)
        if codebook := given_codebook(data):
            pairs = codebook_recipes.with_hypotheses(pairs, codebook, request.settings)
        request = request.vary(max_length=fitting_length(pairs, set(encoders)))
    return request


def revisions(settings: Settings) -> dict[str, str]:
    """Returns the revision of each pinned checkpoint that the settings name."""
    names = [*member_encoders(settings), settings.encoder, settings.small_encoder]
    return {name: PINS[name].revision for name in names if name in PINS}
