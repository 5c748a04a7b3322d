"""What `kd-fit` decides for the user: the members of each effort, and how long and fast the student learns."""

import logging
from collections import Counter
from typing import Any

from allennlp.models import Model

from allennlp_kd.committee.member import Member
from allennlp_kd.data.hypotheses import OPPOSITE, STANCE, hypotheses_for
from allennlp_kd.data.labels import matching_positions
from allennlp_kd.data.language import is_english
from allennlp_kd.data.sampling import split_key
from allennlp_kd.errors import InputError, suggestion
from allennlp_kd.experiments.plan import Plan
from allennlp_kd.metrics.scores import spelt_alike
from allennlp_kd.models.baselines.linear import MAX_TARGETS
from allennlp_kd.models.optimization import rate_at_width
from allennlp_kd.readers import pretrained, word_vectors
from allennlp_kd.settings import DEFAULTS, type_of
from allennlp_kd.training.unlabelled import FEWEST

logger = logging.getLogger(__name__)

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_MINILM = {"type": "embeddings", "encoder": "sentence-transformers/all-MiniLM-L6-v2"}
_E5 = {"type": "embeddings", "encoder": "intfloat/e5-small-v2", "prefix": "query: "}
_MPNET = {"type": "embeddings", "encoder": "sentence-transformers/all-mpnet-base-v2"}
_XSMALL = {"type": "entailment", "encoder": "cross-encoder/nli-deberta-v3-xsmall"}
_BASE = {"type": "entailment", "encoder": "cross-encoder/nli-deberta-v3-base"}
_ANY_VECTORS = {"type": "embeddings", "encoder": MULTILINGUAL}
_ANY_ENTAILMENT = {"type": "entailment", "encoder": "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli"}

ENGLISH: dict[str, list[Any]] = {
    "quick": ["ngrams", _MINILM, _E5],
    "standard": ["ngrams", _E5, _XSMALL],
    "best": ["ngrams", _E5, _MPNET, _XSMALL, _BASE],
}
WITHOUT_LABELS: dict[str, list[Any]] = {"quick": [_XSMALL], "standard": [_XSMALL, _BASE], "best": [_XSMALL, _BASE]}
OTHER_LANGUAGES: dict[str, list[Any]] = {
    "quick": ["ngrams", _ANY_VECTORS],
    "standard": ["ngrams", _ANY_VECTORS, _ANY_ENTAILMENT],
    "best": [
        "ngrams",
        _ANY_VECTORS,
        _ANY_ENTAILMENT,
        {"type": "transformer_pair", "encoder": "FacebookAI/xlm-roberta-base"},
    ],
}

FEWEST_ROWS, FEW_ROWS = 3, 20
VISITS, ENTAILMENT_VISITS = 12_000, 8000
"""A student sees about this many rows in all, in 1 to 10 epochs. An entailment model starts out knowing more."""


def member_config(member: str | dict[str, Any]) -> dict[str, Any]:
    """A student's name stands for a `fine_tuned` member with that student."""
    given = {"type": member} if isinstance(member, str) else dict(member)
    if (name := type_of(given)) in Member.list_available():
        return given
    if name in Model.list_available() and getattr(Model.by_name(name), "reads", "pair") != "rows":
        own = {key: given[key] for key in given.keys() & {"encoder", "learning_rate", "epochs", "max_length"}}
        return {"type": "fine_tuned", "student": {key: given[key] for key in given.keys() - own.keys()}, **own}
    raise InputError(
        f"There is no member {name!r}. {suggestion(name, Member.list_available())} A neural student will do too."
    )


def _check_counts(plan: Plan) -> None:
    rows = plan.parts["train"]
    texts = Counter(label for label, _ in {(row.label, split_key(row)) for row in rows})
    for label, count in sorted(texts.items(), key=lambda item: item[1]):
        where = next(row.where for row in rows if row.label == label)
        if count < FEWEST_ROWS:
            raise InputError(
                f"{where}: only {count} unlike text(s) have the label {label!r}, too few to learn and check it. Label "
                f"at least {FEWEST_ROWS}, and better {FEW_ROWS}, or give those rows another label or a blank one."
            )
        if count < FEW_ROWS:
            logger.warning(
                "Only %d texts have the label %r, so it will often be missed. Label %d or more.", count, label, FEW_ROWS
            )
    targets = Counter(filter(None, spelt_alike([row.target for row in rows])))
    if len(targets) <= MAX_TARGETS and (
        few := [f"{name!r} ({count})" for name, count in targets.items() if count < FEW_ROWS]
    ):
        listed = ", ".join(few[:5]) + f" and {len(few) - 5} more" * (len(few) > 5)
        logger.warning("These targets have under %d labelled rows, so trust them less: %s.", FEW_ROWS, listed)


def _with_student(plan: Plan) -> Plan:
    """The kind of student that learns best from this encoder, unless one was chosen."""
    if "student" in plan.given or plan.settings.student != DEFAULTS.student:
        return plan
    config = pretrained.load_config(plan.settings.encoder)
    if not matching_positions(("entailment", "contradiction"), list(map(str, config.id2label.values()))):
        return plan.vary(student="pooled_pair")
    frozen = (
        plan.settings.frozen_layers
        if "frozen_layers" in plan.given
        else plan.settings.frozen_layers or getattr(config, "num_hidden_layers", 0) // 2
    )
    return plan.vary(student="entailment_pair", frozen_layers=frozen)


def _without_labels(plan: Plan, english: bool) -> Plan:
    """Only entailment members can answer untrained, and no ECE can choose the student's τ."""
    settings = plan.settings
    if not plan.examples:
        raise InputError(
            f"{settings.first_file} has no row with a text that is not also a test row. Name another file."
        )
    members = settings.members or (WITHOUT_LABELS[str(settings.effort)] if english else [_ANY_ENTAILMENT])
    if other := next((name for name in map(type_of, members) if name != "entailment"), None):
        raise InputError(f"The member {other} needs labelled rows. Give some, or leave the setting members out.")
    if settings.keep == "student" and not plan.wants_student:
        raise InputError(f"Without labels, a student needs {FEWEST} or more unlike rows. Give more, or leave keep out.")
    if plan.task.kind == "stance" and hypotheses_for(plan.task.labels, settings.hypothesis) == [STANCE]:
        members = [{"opposite": OPPOSITE} | member_config(member) for member in members]
    return plan.vary(members=members, method="kd1" if plan.wants_student else settings.method)


def settled(plan: Plan) -> Plan:
    """The plan with a value for each setting that is left to the data."""
    settings, rows = plan.settings, len(plan.parts["train"])
    if settings.committee:
        if settings.views or (settings.members and "effort" in plan.given):
            raise InputError("The setting members would replace the views or the effort that is given. Leave one out.")
        _check_counts(plan)
        english = is_english([row.first for row in plan.examples])
        if not english:
            logger.info("The text does not look like English, so multilingual encoders are used where none is named.")
            is_default = settings.encoder == _XSMALL["encoder"] and "encoder" not in plan.given
            plan = plan.vary(encoder=MULTILINGUAL) if is_default and plan.wants_student else plan
        plan = plan if plan.has_labels else _without_labels(plan, english)
        plan = plan.vary(
            members=plan.settings.members or (ENGLISH if english else OTHER_LANGUAGES)[str(settings.effort)]
        )
        if not plan.wants_student:
            return plan
        plan, rows = _with_student(plan), rows + len(plan.pool.taught)
    if settings.learning_rate is None:
        config = (
            None if word_vectors.is_vector_file(settings.encoder) else pretrained.load_config(plan.settings.encoder)
        )
        plan = plan.vary(learning_rate=rate_at_width(getattr(config, "hidden_size", None)))
    visits = ENTAILMENT_VISITS if plan.student_reads == "hypothesis" else VISITS
    return plan.vary(epochs=settings.epochs or min(max(round(visits / rows), 1), 10))
