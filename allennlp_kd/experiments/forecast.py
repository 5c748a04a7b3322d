"""Says what a committee's chain will do, and about how long that takes on this machine."""

import time
from collections.abc import Iterable

import torch
from allennlp.models import Model

from allennlp_kd.committee.entailment import Entailment
from allennlp_kd.committee.model import Committee
from allennlp_kd.data.evidence import with_evidence
from allennlp_kd.experiments.fit import member_names
from allennlp_kd.experiments.plan import Plan
from allennlp_kd.inference import hardware
from allennlp_kd.models.transformer import operations_per_piece

CHARACTERS_PER_PIECE = 4.3
EFFICIENCY = {"cpu": 0.65, "mps": 0.3, "cuda": 0.1}
"""The share of a large matrix product's rate that small models reach. Only the CPU's was measured."""
MOST_OVER_FP32 = 1.5
"""A processor's bf16 units speed a large product up far more than they do a small model."""
OVERHEAD = 20
"""Seconds for each generation, to load, check and report it."""


def _operations_per_second(device: torch.device, precision: str) -> float:
    left, right = (
        torch.ones(size, device=device, dtype=hardware.DTYPES[precision]) for size in ((1024, 384), (384, 1536))
    )
    times = []
    for _ in range(5):
        started = time.perf_counter()
        float((left @ right)[0, 0])
        times.append(time.perf_counter() - started)
    return EFFICIENCY[device.type] * 2 * left.numel() * 1536 / min(times)


def _about(seconds: float) -> str:
    if seconds < 90:
        return "about a minute"
    return f"about {seconds / 60:.0f} minutes" if seconds < 5400 else f"about {seconds / 3600:.1f} hours"


def forecast(plan: Plan, committee: Committee, student: Model, students: int) -> str:
    settings, labelled, examples = plan.settings, plan.parts["train"], plan.examples[:2000]
    device = hardware.choose_device(settings.device)
    rate = _operations_per_second(device, hardware.choose_precision(settings.precision, device))
    if device.type == "cpu":
        rate = min(rate, MOST_OVER_FP32 * _operations_per_second(device, "fp32"))
    read = [with_evidence(row, plan.table_reader.shorten(row)) for row in examples]

    def pieces_in(pairs: Iterable[tuple[str, str]]) -> float:
        lengths = (len(first) + len(second) for first, second in pairs)
        return sum(min(5 + length / CHARACTERS_PER_PIECE, settings.max_length) for length in lengths) / len(read)

    def of_members(fitted: int, scored: int) -> float:
        """An entailment member reads long evidence several times."""
        total = 0.0
        for member in committee.members:
            rereads = isinstance(member, Entailment) and member.questions.sentences
            own = pieces_in(pair for row in read for pair in member.pairs(row)) if rereads else pieces
            total += member.operations(fitted, scored, own)
        return total

    pieces = pieces_in((row.first, row.second) for row in read)
    tested = sum(len(rows) for name, rows in plan.parts.items() if name not in ("train", "validation"))
    first = of_members(len(labelled), tested) / rate + OVERHEAD
    names = ", ".join(member_names(plan))
    said = f"A committee of {names} will learn from {len(labelled):,} labelled rows, in {_about(first)}."
    said = said if labelled else f"A committee of {names} will answer without any training."
    if not students:
        return said
    taught, (reading, learning) = len(plan.pool.taught), operations_per_piece(student)
    teaching = of_members(0, taught + tested + len(plan.pool.reserved))
    epoch = (taught + len(labelled)) * (reading + learning) + settings.validations_per_epoch * len(labelled) * reading
    rest = (teaching + students * pieces * (settings.epochs or 1) * epoch) / rate + students * OVERHEAD
    return f"{said} It will then teach {settings.encoder} on {taught:,} further rows, in {_about(rest)}."
