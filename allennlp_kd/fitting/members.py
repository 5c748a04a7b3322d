"""The setting `members`, as configs that AllenNLP can build and as names for the user."""

import inspect
from pathlib import Path
from typing import Any, Optional

import numpy as np
from allennlp.models import Model
from more_itertools import always_iterable

from allennlp_kd.committee.member import Member
from allennlp_kd.data.codebook import Codebook
from allennlp_kd.errors import InputError, suggestion
from allennlp_kd.settings import Settings, type_of

OF_THE_MEMBER = ("encoder", "learning_rate", "epochs", "max_length")
"""Of a student that is named as a member, these keys go to the member that fine-tunes it."""
QUESTIONS = "questions"
"""A member that has this key answers only the questions that it names."""


def member_config(member: str | dict[str, Any]) -> dict[str, Any]:
    """Returns one member's config. A student's name stands for a `fine_tuned` member with that student."""
    given = {"type": member} if isinstance(member, str) else dict(member)
    given.pop(QUESTIONS, None)
    name = type_of(given)
    if name in Member.list_available():
        return given
    if name not in Model.list_available() or getattr(Model.by_name(name), "reads", "pair") == "rows":
        raise InputError(
            f"There is no member {name!r}. {suggestion(name, Member.list_available())} A neural student will do too."
        )
    student = {key: value for key, value in given.items() if key not in OF_THE_MEMBER}
    return {"type": "fine_tuned", "student": student} | {key: given[key] for key in OF_THE_MEMBER if key in given}


def _questions_of(member: str | dict[str, Any]) -> Optional[list[str]]:
    """Returns the names of the questions that a member is limited to, if it is."""
    return list(always_iterable(member[QUESTIONS])) if isinstance(member, dict) and QUESTIONS in member else None


def _for_codebook(member: str | dict[str, Any]) -> dict[str, Any]:
    """A member that takes no codebook has one softmax, and so is copied for each head."""
    config = member_config(member)
    if not _takes(config, "codebook"):
        config = {"type": "each_head", "member": config}
    questions = _questions_of(member)
    return config | {QUESTIONS: questions} if questions and _takes(config, QUESTIONS) else config


def _takes(config: dict[str, Any], parameter: str) -> bool:
    return parameter in inspect.signature(Member.by_name(config["type"])).parameters


def member_configs(settings: Settings) -> list[dict[str, Any]]:
    """Returns the config of each member."""
    return list(map(_for_codebook if settings.codebook else member_config, settings.members or ()))


def voters_of(settings: Settings, codebook: Codebook) -> np.ndarray:
    """Says, as (heads, members), which members answer each head."""
    names = [question.name for question in codebook.questions]
    asked = [names if own is None else own for own in map(_questions_of, settings.members or ())]
    for name in (name for of_member in asked for name in of_member if name not in names):
        raise InputError(f"A member is to answer {name!r}, which is no question. {suggestion(str(name), names)}")
    for name in (name for name in names if not any(name in of_member for of_member in asked)):
        raise InputError(f"No member answers the question {name!r}. Add it to the {QUESTIONS} of one.")
    return np.array([[head.question.name in of_member for of_member in asked] for head in codebook.heads])


def member_encoders(settings: Settings) -> list[str]:
    """Returns the encoder of each member that has one."""
    encoders = []
    for config in map(member_config, settings.members or ()):
        encoder = config.get("encoder") or getattr(Member.by_name(config["type"]), "default_encoder", None)
        if encoder:
            encoders.append(encoder)
    return encoders


def member_names(settings: Settings) -> list[str]:
    """Returns each member's type, with its encoder or a number where the type does not tell it from another."""
    members = settings.members or []
    types = [type_of(member) for member in members]
    plain_names = []
    names = []
    for kind, member in zip(types, members, strict=True):
        encoder = Path(member.get("encoder", "")).name if isinstance(member, dict) else ""
        name = f"{kind} ({encoder})" if encoder and types.count(kind) > 1 else kind
        plain_names.append(name)
        times = plain_names.count(name)
        names.append(f"{name} {times}" if times > 1 else name)
    return names
