import functools

import numpy as np
import pytest
import torch
import transformers
from sklearn.metrics import accuracy_score, f1_score

from allennlp_kd import api
from allennlp_kd.report.overlap import OverlapRule, overlap
from tests import world
from tests.world import CLAIMS, read_csv, read_json, read_lines, without_copies, write_lines

VIEWS = ["lexical", "oa_ner"]
SWAPPED = {"supports": "refutes", "refutes": "supports"}
DOMAINS = {"test": "test rows", "target_test": "the target domain's test rows"}


@pytest.fixture(scope="module")
def job(group, tmp_path_factory):
    """The other domain has two labels the wrong way round, so that its scores are not those of the source."""
    folder = tmp_path_factory.mktemp("domains")
    files = {"target_validation": CLAIMS[330:360], "target_test": CLAIMS[360:400], "further": CLAIMS[430:460]}
    files = {name: without_copies(rows, read_lines(group.settings["train"])) for name, rows in files.items()}
    paths = {
        name: str(
            write_lines(folder / f"{name}.jsonl", [r | {"label": SWAPPED.get(r["label"], r["label"])} for r in rows])
        )
        for name, rows in files.items()
    }
    other_tests = {"News": paths.pop("further")}
    return group.but(**paths, other_tests=other_tests, epochs=3, lexical_baseline=True, keep_students=True)


@pytest.fixture(scope="module")
def run(job, tmp_path_factory):
    directory = tmp_path_factory.mktemp("table") / "run"
    world.run(*job.arguments("train", directory))
    return directory


def table(run, name):
    (file,) = run.glob(f"report_files/*_{name}.csv")
    return read_csv(file)


load = functools.cache(api.load)


def answers(archive, file):
    rows = read_lines(file)
    return [row["label"] for row in rows], [row["label"] for row in load(archive).predict(rows)]


def cell(gold, predicted):
    return f"{100 * accuracy_score(gold, predicted):.1f} ({100 * f1_score(gold, predicted, average='macro'):.1f})"


def test_one_command_scores_each_view_in_both_domains_beside_the_baselines(job, run):
    rows = {row["model"]: row for row in table(run, "domains")}
    archives = {f"Student {view}": run / f"students/{view}.tar.gz" for view in VIEWS}
    archives["Lexical baseline"] = run / "lexical/model.tar.gz"
    assert rows.keys() == {"Always the commonest label", "Word overlap alone", *archives}
    files = {column: job.settings[part] for part, column in DOMAINS.items()} | job.settings["other_tests"]
    for column, file in files.items():
        for model, archive in archives.items():
            gold, predicted = answers(archive, file)
            assert rows[model][column].removesuffix(" *") == cell(gold, predicted)
        commonest = max(map(gold.count, gold)) / len(gold)
        assert rows["Always the commonest label"][column].startswith(f"{100 * commonest:.1f}")
    assert [load(archive).card.view for archive in archives.values()] == [*VIEWS, "lexical"]
    assert "each view in each domain" in (run / "report.html").read_text()


def test_each_view_is_tested_against_the_lexical_baseline(job, run):
    gains = {(row["student"], row["scored on"]): row for row in table(run, "view_gains")}
    for part, column in DOMAINS.items():
        baseline = accuracy_score(*answers(run / "lexical/model.tar.gz", job.settings[part]))
        for view in VIEWS:
            gain = accuracy_score(*answers(run / f"students/{view}.tar.gz", job.settings[part])) - baseline
            assert float(gains[view, column]["gain in accuracy"].lstrip("'")) == pytest.approx(100 * gain, abs=0.051)


def test_each_rule_keeps_the_best_student_on_its_own_validation_rows(job, run):
    kept = {row["model"]: row["kept by the rule"] for row in table(run, "domains")}
    for rule, part in (("source", "validation"), ("target", "target_validation")):
        scores = {
            view: f1_score(*answers(run / f"students/{view}.tar.gz", job.settings[part]), average="macro")
            for view in VIEWS
        }
        assert [view for view in VIEWS if rule in kept[f"Student {view}"]] == [max(scores, key=scores.get)]


def test_the_baseline_is_what_a_lexical_run_trains(job, run, tmp_path):
    alone = job.but(views=["lexical"]).train(tmp_path / "run")
    assert read_lines(alone / "predictions/test.jsonl") == read_lines(run / "lexical/predictions/test.jsonl")
    assert not (alone / "lexical").exists()


@pytest.mark.parametrize("view", VIEWS)
def test_any_student_can_be_exported(run, view, tmp_path):
    world.run("kd-export", run / f"students/{view}.tar.gz", tmp_path / "model")
    exported = transformers.AutoModelForSequenceClassification.from_pretrained(tmp_path / "model")
    trained = torch.load(run / "best.th")[f"students.{view}.transformer.bert.pooler.dense.weight"]
    assert exported.bert.pooler.dense.weight.equal(trained)


def test_students_can_be_kept_afterwards_and_force_removes_them_with_the_baseline(group, tmp_path):
    job = group.but(lexical_baseline=True)
    run = job.train(tmp_path / "run")
    result = read_json(run / "result.json")
    assert not (run / "students").exists()
    job.but(keep_students=True).train(run, "--recover")
    assert {file.name for file in (run / "students").iterdir()} == {f"{view}.tar.gz" for view in VIEWS}
    assert read_json(run / "result.json") == result
    group.but(views=["lexical"]).train(run, "--force")
    assert not {"students", "students.json", "lexical"} & {file.name for file in run.iterdir()}


def test_a_chain_has_the_table_too(group, tmp_path):
    group.but(lexical_baseline=True).chain(tmp_path / "run", 0)
    (baseline,) = (row for row in table(tmp_path / "run", "domains") if row["model"] == "Lexical baseline")
    assert baseline["test rows"] == cell(*answers(tmp_path / "run/lexical/model.tar.gz", group.settings["test"]))


def test_overlap_counts_the_claims_content_words():
    assert overlap("The mill was sold in Oslo.", ["A mill stood there.", "Nobody sold it."]) == pytest.approx(2 / 3)
    assert overlap("It is.", "It is.") == 0


def test_the_overlap_rule_is_the_best_single_threshold():
    generator = np.random.default_rng(0)
    for _ in range(30):
        overlaps, gold = generator.integers(0, 5, 20) / 4, generator.integers(0, 3, 20)
        rules = [(threshold, low, high) for threshold in overlaps for low in range(3) for high in range(3)]
        best = max(np.sum(np.where(overlaps <= threshold, low, high) == gold) for threshold, low, high in rules)
        assert np.sum(OverlapRule.fit(overlaps, gold).predict(overlaps) == gold) == best
