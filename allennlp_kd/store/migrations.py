"""Upgrades what earlier releases stored, as it is read, so that no other code has to ask for a version.

Each function takes what was stored and returns it in the newest format, leaving its argument as it is. A format
that is newer than ours has been refused before, and a damaged object raises `ValueError`.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Optional

import numpy as np

from allennlp_kd.statistics.class_mix import reflected_priors

JOB_FORMAT = 5
CARD_FORMAT = 5
EXPORT_FORMAT = 6
PARTS_FORMAT = 2
CONFIG_FORMAT = 2
ANSWERS_FORMAT = 2

FIRST_CONFIG_UPGRADE = Path(__file__).with_name("first_config.libsonnet")
"""Is added to a config that builds on a copy of `lib/` from release 0.1.0 or 0.2.0."""

_DELETED_SETTINGS = (
    "voices",
    "keep_together",
    "infer_from_cells",
    "normalize_unicode",
    "learn_votes",
    "hold_out_targets",
    "long_evidence",
)
"""A model that was trained with any value of these holds what it needs in its archive."""

_FIRST_SPLIT = {"train_data_path.connected": False, "validation_data_path.connected": False}
"""With `keep_together=equal`, a split kept only equal texts together."""
_TEACHER_ALONE = {"model.method": {"type": "kd1"}, "model.teacher_weight": 1}
"""With the method `kd1_by_head`, a student learnt from its teacher alone, whose stored logits held the labels too."""
_FEWER_RESERVED = {"data_loader.unlabelled.reserved": 400}
"""Until format 4, a committee's student was judged on at most this many unlabelled rows."""
_COPIES_SCORED = {"train_data_path.keeps_copies": True, "validation_data_path.keeps_copies": True}
"""Up to format 3, held-out rows that copy training rows were scored, and so are among the job's checksums."""
_UNCHOSEN = {
    "student": "transformer_pair",
    "encoder": "cross-encoder/nli-deberta-v3-xsmall",
    "frozen_layers": 0,
    "scored_labels": None,
}
"""Up to format 4, `kd-fit` replaced these values by other rules. Such a job goes on with what it chose then."""


def upgraded_answers(stored: dict[str, Any]) -> dict[str, Any]:
    """Upgrades an llm.json. Format 1 was for one head."""
    if stored.get("format", 1) > 1:
        return stored
    labelled = stored["answers"]["validation"]
    share = sum(answer is not None for answer in labelled) / max(len(labelled), 1)
    heads = [{"share": share, "answers": stored["answers"]}]
    return {"format": ANSWERS_FORMAT, "columns": [stored["column"]], "asked": stored["asked"], "heads": heads}


def upgraded_job(stored: dict[str, Any]) -> dict[str, Any]:
    """Upgrades a job.json. `before_upgrade` has the former value of each setting and override that this changes.

    So `--recover` can make the same changes to the repeated command, and the job goes on as it began.
    """
    upgraded = stored
    if stored.get("format", 1) == 1:
        upgraded = _from_first_job(upgraded)
    if stored.get("format", 1) < 3:
        upgraded = _with_objects_listed(upgraded)
    if stored.get("format", 1) < 4:
        upgraded = _from_third_job(upgraded)
    if "settings" in upgraded:
        upgraded = _without_deleted_settings(upgraded)
    before_upgrade = {}
    for block in ("settings", "overrides"):
        old, new = stored.get(block, {}), upgraded.get(block, {})
        before_upgrade[block] = {name: old.get(name) for name, value in new.items() if old.get(name) != value}
    if stored.get("format", 1) < 5 and _is_fit(upgraded):
        before_upgrade["settings"] |= {name: value for name, value in _UNCHOSEN.items() if name in upgraded["settings"]}
    return upgraded | {"format": JOB_FORMAT, "before_upgrade": before_upgrade}


def _is_fit(job: dict[str, Any]) -> bool:
    settings = job.get("settings", {})
    return job.get("kind") != "study" and bool(settings.get("effort") or settings.get("members"))


def _with_overrides(job: dict[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    return job | {"overrides": {**job.get("overrides", {}), **overrides}}


def _from_third_job(job: dict[str, Any]) -> dict[str, Any]:
    return _with_overrides(job, _COPIES_SCORED | (_FEWER_RESERVED if _is_fit(job) else {}))


def _without_deleted_settings(job: dict[str, Any]) -> dict[str, Any]:
    given = _with_reading_in_members(job["settings"])
    if given.get("keep_together") == "equal":
        job = _with_overrides(job, _FIRST_SPLIT)
    if isinstance(given.get("method"), dict) and given["method"].get("type") == "kd1_by_head":
        job = _with_overrides(job, _TEACHER_ALONE)
        has_labels = not job.get("data", {}).get("train", "").startswith("0 rows")
        given = given | {"method": "ckd" if has_labels else "kd1"}
    return job | {"settings": {name: value for name, value in given.items() if name not in _DELETED_SETTINGS}}


def _with_reading_in_members(settings: dict[str, Any]) -> dict[str, Any]:
    """The setting long_evidence had every entailment member read a claim's evidence sentence by sentence."""
    reading = settings.get("long_evidence", "whole")
    if reading == "whole" or settings.get("reader") == "stance" or not settings.get("members"):
        return settings
    options = {"sentences": 3, "together": reading == "both"}
    configs = [{"type": member} if member == "entailment" else member for member in settings["members"]]
    members = [options | each if isinstance(each, dict) and each["type"] == "entailment" else each for each in configs]
    return settings | {"members": members}


def _with_objects_listed(stored: dict[str, Any]) -> dict[str, Any]:
    """Formats 1 and 2 marked the name of a data frame, or of another object, by its ending."""
    objects = set()

    def renamed(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(renamed, value))
        if isinstance(value, str) and value.endswith(" (in memory)"):
            value = f"<{value.removesuffix(' (in memory)')}>"
            objects.add(value)
        return value

    blocks = {
        block: {name: renamed(value) for name, value in stored[block].items()}
        for block in ("settings", "given")
        if block in stored
    }
    return stored | blocks | {"objects": sorted(objects)} if objects else stored


def _from_first_job(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had a number for the `rules` that it began under, where settings now say them."""
    rules = stored.get("rules", 1)
    given = stored.get("settings", {})
    settings: dict[str, Any] = {"max_length": 128, "keep_together": "similar" if rules > 1 else "equal"}
    if stored.get("kind") == "study" or given.get("effort") or given.get("members"):
        settings |= {
            "min_unlabelled": 1,
            "max_committee_rows": None,
            "small_encoder": None,
            "llm_columns": [],
            "long_evidence": {3: "sentences", 4: "both"}.get(rules, "whole"),
        }
    return {key: value for key, value in stored.items() if key != "rules"} | {"settings": settings | given}


def upgraded_card(stored: dict[str, Any]) -> dict[str, Any]:
    """Upgrades the kd.json of an archive."""
    if stored.get("format", 1) == 1:
        stored = _from_first_card(stored)
    if stored.get("format", 1) < 3:
        stored = _with_heads(stored)
    return _with_labelled_rows(stored) | {"format": CARD_FORMAT}


def upgraded_export(stored: dict[str, Any]) -> dict[str, Any]:
    """Upgrades the kd.json of an ONNX folder. In formats 1 and 2 it held a whole card of format 1."""
    stored_format = stored.get("format", 1)
    if stored_format < 3:
        stored = _from_first_card(stored)
    elif stored_format == 3 and stored.get("version") == "0.1.0":
        stored = _without_stale_summaries(stored)
    if stored_format < 4:
        stored = _with_mix_for_each_head(_with_heads(stored))
        stored["evidence"] = "lead" if stored.get("keeps_lead") else "nearest"
    return _with_labelled_rows(stored) | {"format": EXPORT_FORMAT}


def _with_labelled_rows(stored: dict[str, Any]) -> dict[str, Any]:
    """Before a card counted its labelled rows, its `training_rows` added up to them."""
    return {"labelled_rows": sum(dict(stored.get("training_rows", {})).values())} | stored


def upgraded_coverage(weights: np.ndarray) -> np.ndarray:
    """Upgrades a regression's (counts, labels) weights. Release 0.3.0 had the first 8 counts, and not the next 6."""
    return np.pad(weights, ((0, 6), (0, 0))) if len(weights) == 8 else weights


def _as_head(stored: dict[str, Any], keys_of_model: Sequence[str]) -> dict[str, Any]:
    """Takes the card of a model of one question, or that of a head. An archive's weights held its temperature."""
    is_calibrated = bool((stored.get("known_rows") or {}).get("gold") or stored.get("confidence_quantiles"))
    unanswered = [key for key in keys_of_model if key not in stored.get("out_of_fold", {})]
    return {"temperature": 0} | stored | {"is_calibrated": is_calibrated, "unanswered_keys": unanswered}


def _with_heads(stored: dict[str, Any]) -> dict[str, Any]:
    """A card of one question was its own head, and had none in `heads`."""
    try:
        heads = [_as_head(head, list(stored.get("out_of_fold", {}))) for head in stored.get("heads") or [stored]]
        known = [(head.get("known_rows") or {}).get("probabilities") for head in heads]
        # The known rows of a student's heads all begin with the same rows.
        by_row = zip(*filter(None, known), strict=False)
        return stored | {"heads": heads, "confidences": [min(map(max, of_row)) for of_row in by_row]}
    except (AttributeError, TypeError, ValueError) as error:
        raise ValueError(f"its known rows cannot be read ({error})") from error


def _with_mix_for_each_head(stored: dict[str, Any]) -> dict[str, Any]:
    scorer = stored.get("scorer")
    if not isinstance(scorer, dict) or scorer.get("type") not in ("committee", "committee_of_heads"):
        return stored
    if scorer["type"] == "committee":
        weights = [[weight] for weight in scorer.get("weights", ())]
        scorer = scorer | {"weights": weights, "sizes": [len(scorer.get("biases", ()))]}
    return stored | {"scorer": scorer | {"type": "committee"}}


def upgraded_result(stored: dict[str, Any]) -> dict[str, Any]:
    """Upgrades a result.json, which had `questions` only where there were several heads, and those without a task."""
    try:
        questions = stored.get("questions") or [_only_question(stored)]
        return stored | {"questions": [each | {"heads": list(map(_with_task, each["heads"]))} for each in questions]}
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError(f"it lacks {error}") from error


def _only_question(stored: dict[str, Any]) -> dict[str, Any]:
    parts = ("validation", "test", "target_validation", "target_test")
    scores = {part: stored[part] for part in parts if stored.get(part) is not None}
    keys = ("task", "training_rows", "temperature", "abstention", "coders", "labels_given", "members")
    head = {key: stored[key] for key in keys if stored.get(key) is not None} | {"label": None, "scores": scores}
    headline = "f_micro" if stored["task"]["kind"] == "stance" else "macro_f1"
    return {
        "name": "label",
        "heads": [head],
        "scores": {part: of_part[headline] for part, of_part in scores.items() if headline in of_part},
        "intervals": {"validation": stored["interval"]} if stored.get("interval") else {},
    }


def _with_task(head: dict[str, Any]) -> dict[str, Any]:
    is_ordered = any("weighted_kappa" in scores for scores in head["scores"].values())
    scored = ["yes"] if head["label"] else None
    task = {"kind": "stance", "labels": list(head["training_rows"]), "scored_labels": scored, "ordered": is_ordered}
    return {"task": task} | head


def _without_stale_summaries(stored: dict[str, Any]) -> dict[str, Any]:
    """Release 0.2.0 exported a card of format 1 without upgrading it, and left out the rows that the upgrade needs.

    What that made wrong is dropped, so that it is refused and not used. A new export has it right.
    """
    counts = np.array(list(stored.get("training_rows", {}).values()), float)
    if not counts.sum():
        return stored
    mix = counts / counts.sum()
    fields: dict[str, Any] = {}
    priors = stored.get("priors")
    if priors in (mix.tolist(), [1 / len(mix)] * len(mix)):
        fields["priors"] = []
    # A committee's student was summarised by its committee's errors. It has no validation rows, so it is told by
    # having the majority share of its training rows.
    scores = stored.get("scores", {})
    majority = scores.get("validation", {}).get("majority_accuracy", 0)
    is_committee = stored.get("scorer", {}).get("type") == "committee"
    if np.isclose(majority, mix.max()) and not is_committee and "calibration" not in scores:
        fields["cells"] = []
    return stored | fields


def _from_first_card(stored: dict[str, Any]) -> dict[str, Any]:
    try:
        return stored | _fields_of_second_card(stored)
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"its known rows cannot be read ({error})") from error


def _fields_of_second_card(stored: dict[str, Any]) -> dict[str, Any]:
    known = stored.get("known_rows") or {}
    if not known.get("gold"):
        return {}
    # The earliest cards gave the training rows' mix of labels as their priors.
    priors = reflected_priors(np.array(known["probabilities"], float), np.array(known["gold"], int))
    fields: dict[str, Any] = {"priors": priors.tolist()}
    sampled = stored.get("random_rows")
    if not (sampled and sampled["gold"]):
        return fields
    # Only a committee's student had random rows that were not among its known rows.
    fields["taught"] = any(row not in known["probabilities"] for row in sampled["probabilities"][:10])
    # A committee stored its logits in the order of its rows, so they name the rows unless some were repeated, left
    # out, or replaced by those of kd-calibrate.
    keys = list(stored.get("out_of_fold") or {})
    if len(keys) == len(sampled["gold"]) == len(known["gold"]) and "calibration" not in stored.get("scores", {}):
        fields["random_rows"] = sampled | {"keys": keys}
    return fields


# The output folder of a cluster.

FIRST_PARTS_MANIFEST = "_parts.json"
"""The name of the manifest in format 1, which readers of tables took for one of the parts."""


def upgraded_parts(
    folder: Path, model_files: Sequence[Path], model_flags: tuple[str, str, float], checksum: str
) -> Optional[dict[str, Any]]:
    """Upgrades the manifest of a folder of format 1. Returns None if another model made the folder.

    That format knew its model by the sizes and times of its files, and by its device, precision and cascade.
    `checksum` is what stands for the same model today.
    """
    stored = json.loads((folder / FIRST_PARTS_MANIFEST).read_bytes())
    files = [file for file in model_files if file.suffix in (".onnx", ".npz", ".gz") or file.name == "kd.json"]
    facts = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    fingerprint = hashlib.sha256(repr((facts, *model_flags, "0.1.0")).encode()).hexdigest()
    if stored.get("job", {}).get("model") != fingerprint:
        return None
    return stored | {"format": PARTS_FORMAT, "job": stored["job"] | {"model": checksum, "columns": {}}}
