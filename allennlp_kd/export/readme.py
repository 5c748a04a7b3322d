"""What an ONNX folder says of itself."""

import json
import shlex

from allennlp_kd.data.evidence import in_words
from allennlp_kd.data.hypotheses import as_given
from allennlp_kd.inference.export import code, score_table
from allennlp_kd.runtime import parts
from allennlp_kd.runtime.card import UNCALIBRATED
from allennlp_kd.runtime.exported import ExportedCard

REQUIREMENTS = """\
# What kd-run needs. Install allennlp_kd itself with --no-deps, which leaves torch out.
beautifulsoup4>=4.11
filelock>=3.3
more-itertools>=8.12
msgspec>=0.18
numpy>=1.21.4
onnxruntime>=1.17
openpyxl>=3.0
rich>=12.1
scipy>=1.10
tokenizers>=0.20
tqdm>=4.62
# For Parquet, add pyarrow; for --cluster, also distributed; for kd-run serve, fastapi and uvicorn.
"""

PLAIN = """\
import json, numpy, onnxruntime, tokenizers

tokenizer = tokenizers.Tokenizer.from_file("tokenizer.json")
session = onnxruntime.InferenceSession("model.onnx")
rows = tokenizer.encode_batch([{pair}])
inputs = {{
    "input_ids": [row.ids for row in rows],
    "attention_mask": [row.attention_mask for row in rows],
    "token_type_ids": [row.type_ids for row in rows],{target}
}}
given = {{own.name: numpy.array(inputs[own.name], "int64") for own in session.get_inputs()}}
probabilities = session.run(["probabilities"], given)[0]
print(dict(zip(json.load(open("kd.json"))["labels"], probabilities[0].tolist())))"""

WHOLE = """\
from allennlp_kd.runtime.loading import load

print(load(".").predict([{row}]))"""


def _literal(text: str) -> str:
    """A Python string that cannot end a block of Markdown."""
    return ascii(text).replace("`", "\\x60")


def _usage(card: ExportedCard) -> list[str]:
    names = ("claim", "evidence") if card.claim_layout else ("text", "target")
    texts = f"The {names[0]}.", next(iter(card.targets), f"The {names[1]}.") if card.reads_second else ""
    if not isinstance(scorer := card.scorer, parts.Classifier):
        row = ", ".join(f"{json.dumps(name)}: {_literal(text)}" for name, text in zip(names, texts, strict=True))
        return [
            "This model is more than one graph: `model.onnx`, if it is there, is only a part of it, and `kd.json` says "
            "how the parts combine. To use it from Python, in this folder:",
            f"```python\n{WHOLE.format(row='{' + row + '}')}\n```",
        ]
    pair = list(map(_literal, filter(None, as_given(*texts, scorer.hypothesis, scorer.swapped))))
    head = scorer.targets.index(texts[1].casefold()) if texts[1].casefold() in scorer.targets else -1
    target = f'\n    "target": [{head}],  # Its position in "scorer", "targets" of kd.json, or -1.' * bool(
        scorer.targets
    )
    shown = PLAIN.format(pair=f"({', '.join(pair)})" if len(pair) > 1 else pair[0], target=target)
    steps = ["tidies white space", "the spacing of punctuation" if card.claim_layout else "HTML escapes"]
    steps += ["cleans tweets"] * bool(card.stance_layout and card.stance_layout.clean)
    steps += [f"keeps {in_words(card.evidence_sentences, card.keeps_lead)}"] if card.evidence_sentences else []
    return [
        "The graph gives the probabilities, and needs only `onnxruntime` and `tokenizers`. In this folder:",
        f"```python\n{shown}\n```",
        f"Word the pair as it is worded here. `kd-run` does that, and first {' and '.join(steps)}.",
    ]


def readme(card: ExportedCard, name: str, note: str) -> str:
    folder = shlex.quote(" ".join(name.replace("`", "'").split()))
    blocks = [
        f"# A {'calibrated ' * card.is_calibrated}{'claim' if card.claim_layout else 'text'} classifier",
        *[UNCALIBRATED] * (not card.is_calibrated),
        f"Trained with allennlp_kd {card.version} on {sum(card.training_rows.values()):,} labelled rows. {note} "
        f"Labels: {', '.join(map(code, card.labels))}."
        + (f" Targets: {', '.join(map(code, card.targets[:50]))}." if card.targets else ""),
        "To label a table without torch, install allennlp_kd from its checkout, wheel or git URL:",
        f"```sh\npip install --no-deps PATH_OR_URL\npip install -r {folder}/requirements.txt\n"
        f"kd-run predict {folder} rows.csv --output labelled.csv\n```",
        *_usage(card),
        *(["## The archive's scores", score_table(card.scores)] if any(card.scores.values()) else []),
    ]
    return "\n\n".join(blocks) + "\n"
