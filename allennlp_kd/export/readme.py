"""What an ONNX folder says of itself."""

import json
import shlex

from allennlp_kd.data.evidence import describe_rule
from allennlp_kd.data.hypotheses import as_given
from allennlp_kd.export.markdown import labels_and_targets, score_table
from allennlp_kd.model import parts
from allennlp_kd.model.card import UNCALIBRATED
from allennlp_kd.model.exported import ExportedCard

REQUIREMENTS = """\
# What kd-run needs. Install allennlp_kd itself with --no-deps, which leaves torch out.
beautifulsoup4>=4.11
filelock>=3.4
more-itertools>=8.12
msgspec>=0.18
numpy>=1.21.6
onnxruntime>=1.17
openpyxl>=3.0.7
rich>=12.2
scipy>=1.10
tokenizers>=0.20
tqdm>=4.62
XlsxWriter>=3.2.5
# For Parquet, add pyarrow; for --cluster, also distributed; for kd-run serve, fastapi and uvicorn.
"""

PLAIN = """\
import json, numpy, onnxruntime, tokenizers

tokenizer = tokenizers.Tokenizer.from_file("tokenizer.json")
tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer  # For tokenizers 1.0.
session = onnxruntime.InferenceSession("model.onnx")
rows = tokenizer.encode_batch([{pair}])
inputs = {{
    "input_ids": [row.ids for row in rows],
    "attention_mask": [row.attention_mask for row in rows],
    "token_type_ids": [row.type_ids for row in rows],{target}
}}
given = {{needed.name: numpy.array(inputs[needed.name], "int64") for needed in session.get_inputs()}}
probabilities = session.run(["probabilities"], given)[0]
print(dict(zip(json.load(open("kd.json"))["labels"], probabilities[0].tolist())))"""

WHOLE = """\
from allennlp_kd.runtime.loading import load

print(load(".").predict([{row}]))"""


def _literal(text: str) -> str:
    """Returns a Python string that cannot end a block of Markdown."""
    return ascii(text).replace("`", "\\x60")


def _example_row(card: ExportedCard) -> dict[str, str]:
    if card.claim_layout:
        return {"claim": "The claim.", "evidence": "The evidence."}
    target = next(iter(card.targets), "The target.")
    return {"text": "The text.", "target": target if card.reads_second else ""}


def _usage_with_our_runtime(card: ExportedCard) -> list[str]:
    row = ", ".join(f"{json.dumps(name)}: {_literal(text)}" for name, text in _example_row(card).items())
    return [
        "This model is more than one graph: `model.onnx`, if it is there, is only a part of it, and `kd.json` says "
        "how the parts combine. To use it from Python, in this folder:",
        f"```python\n{WHOLE.format(row='{' + row + '}')}\n```",
    ]


def _preparation(card: ExportedCard) -> str:
    """Says what `kd-run` does to a row before it is tokenized."""
    steps = ["tidies white space", "the spacing of punctuation" if card.claim_layout else "HTML escapes"]
    if card.stance_layout and card.stance_layout.clean:
        steps.append("cleans tweets")
    if card.evidence_sentences:
        steps.append(f"keeps {describe_rule(card.evidence_sentences, card.evidence)}")
    return " and ".join(steps)


def _usage_of_one_graph(card: ExportedCard, scorer: parts.ClassifierPart) -> list[str]:
    first, second = _example_row(card).values()
    texts = [_literal(text) for text in as_given(first, second, scorer.hypothesis, scorer.swapped) if text]
    pair = f"({', '.join(texts)})" if len(texts) > 1 else texts[0]
    target = ""
    if scorer.targets:
        head = scorer.targets.index(second.casefold()) if second.casefold() in scorer.targets else -1
        target = f'\n    "target": [{head}],  # Its position in "scorer", "targets" of kd.json, or -1.'
    return [
        "The graph gives the probabilities, and needs only `onnxruntime` and `tokenizers`. In this folder:",
        f"```python\n{PLAIN.format(pair=pair, target=target)}\n```",
        f"Word the pair as it is worded here. `kd-run` does that, and first {_preparation(card)}.",
    ]


def readme(card: ExportedCard, folder_name: str, note: str) -> str:
    """Returns the folder's README. `note` says what the export measured."""
    folder = shlex.quote(" ".join(folder_name.replace("`", "'").split()))
    kind = "claim" if card.claim_layout else "text"
    blocks = [f"# A calibrated {kind} classifier"] if card.is_calibrated else [f"# A {kind} classifier", UNCALIBRATED]
    blocks += [
        f"Trained with allennlp_kd {card.version} on {card.labelled_rows:,} labelled rows. {note} "
        f"{labels_and_targets(card, card.labels)}",
        "To label a table without torch, install allennlp_kd from its checkout, wheel or git URL:",
        f"```sh\npip install --no-deps PATH_OR_URL\npip install -r {folder}/requirements.txt\n"
        f"kd-run predict {folder} rows.csv --output labelled.csv\n```",
    ]
    if isinstance(card.scorer, parts.ClassifierPart):
        blocks += _usage_of_one_graph(card, card.scorer)
    else:
        blocks += _usage_with_our_runtime(card)
    if any(card.scores.values()):
        blocks += ["## The archive's scores", score_table(card.scores)]
    return "\n\n".join(blocks) + "\n"
