"""Trains the real SetFit for benchmarks/quality.py, in an environment of its own.

    python benchmarks/setfit_peer.py FOLDER SEED

The body is trained once, with the 20 pairs for each row of SetFit's paper, and like kd-fit in bf16 where that is
native. Two kinds of head are fitted on it.
"""

import json
import sys
from pathlib import Path

import pandas
import torch
from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments
from sklearn.linear_model import LogisticRegression


def main(folder, seed):
    parts = {
        part: pandas.read_csv(folder / f"{part}.csv", keep_default_na=False) for part in ("train", "validation", "test")
    }
    texts = {part: (rows["target"] + ": " + rows["text"]).tolist() for part, rows in parts.items()}
    train = parts.pop("train")
    model = SetFitModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    arguments = TrainingArguments(
        str(folder / "setfit"), num_iterations=20, seed=seed, save_strategy="no", report_to="none"
    )
    rows = Dataset.from_dict({"text": texts["train"], "label": train["label"].astype("category").cat.codes.tolist()})
    capabilities = torch.cpu.get_capabilities()
    native = bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))
    with torch.autocast("cpu", torch.bfloat16, enabled=native, cache_enabled=False):
        Trainer(model=model, args=arguments, train_dataset=rows).train()
    vectors = {part: model.encode(own) for part, own in texts.items()}

    def head(chosen):
        return LogisticRegression(class_weight="balanced", max_iter=1000).fit(
            vectors["train"][chosen], train["label"][chosen]
        )

    shared = head(train.index)
    each = {target: head(own.index) for target, own in train.groupby("target") if own["label"].nunique() > 1}
    found = {"one for all": {}, "one for each": {}}
    for part, rows in parts.items():
        found["one for all"][part] = shared.predict(vectors[part]).tolist()
        pairs = zip(rows["target"], vectors[part], strict=True)
        found["one for each"][part] = [each.get(target, shared).predict([vector])[0] for target, vector in pairs]
    (folder / "setfit.json").write_text(json.dumps(found))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
