import json

import pytest
from sklearn.metrics import accuracy_score

from allennlp_kd.committee.folds import folds_of
from allennlp_kd.data import leaks
from allennlp_kd.data.claims import ClaimLayout
from allennlp_kd.data.rows import Row
from tests import world
from tests.world import CONFIGS, OPINIONS, read_json, read_lines, sets, write_csv

TEXT = "the new bridge will cost far more than the council has ever told any of us who live here"
OTHERS = [Row(f"remark number {n}", f"source {n}", "a") for n in range(9)]


def together(first, second, claims=False):
    keys = [row.split_key for row in leaks.with_split_keys([first, second, *OTHERS], claims)]
    assert not any(keys[2:])
    return keys[0] is not None and keys[0] == keys[1]


@pytest.mark.parametrize(
    "twin",
    [
        f"RT @a: {TEXT}",
        f"{TEXT} https://t.co/abc",
        f"{TEXT.upper()}!",
        f"{TEXT} honestly",
        f"wow {TEXT}",
        f"RT @a: {TEXT[:68]}…",
    ],
)
def test_near_equal_texts_stay_together(twin):
    assert together(Row(TEXT, "x"), Row(twin, "y"))
    assert leaks.shared([Row(TEXT, "x")], [Row(twin, "y"), *OTHERS], False) == {
        "have the same or nearly the same text as a training row": 1
    }


def test_texts_that_only_start_alike_or_share_a_target_do_not():
    assert not together(Row(TEXT, "x"), Row("the new bridge will cost nothing to cross, which is a fine thing", "x"))


def test_claims_that_share_one_sentence_of_evidence_stay_together():
    first, second = (Row(claim, f"{claim}. Both.", sentences=(f"{claim}.", "Both.")) for claim in ("One", "Two"))
    assert together(first, second, claims=True)


def table(path, evidence):
    rows = [
        {"claim": f"claim {n // 2}", "evidence": evidence(n), "label": ["supports", "refutes"][n % 2], "Story": n // 12}
        for n in range(240)
    ]
    return str(write_csv(path, rows))


@pytest.mark.parametrize(("split_by", "size"), [(None, 6), ("story", 12)])
def test_no_part_or_fold_shares_evidence_or_a_named_column(split_by, size, encoder, tmp_path):
    given = {"train": table(tmp_path / "a.csv", lambda n: f"evidence {n // 6}"), "split_by": split_by, "test": "split"}
    parts = world.parts_of(CONFIGS / "gl_custom.jsonnet", given | {"encoder": encoder})
    rows = world.parts_of(CONFIGS / "fit.jsonnet", given | {"members": ["ngrams"]})["train"]
    folds = [[rows[i] for i in held] for _, held in folds_of(rows, 5, 1)]
    for sides in (list(parts.values()), folds):
        groups = [{int(row.first.split()[1]) * 2 // size for row in side} for side in sides]
        assert len(groups) >= 3 and all(groups) and sum(map(len, groups)) == len(set().union(*groups))


def test_the_benchmark_by_claim_lets_evidence_cross_folds_but_no_claim(tmp_path):
    given = {"train": table(tmp_path / "a.csv", lambda n: f"evidence {n // 6}"), "members": ["ngrams"]}
    rows = world.parts_of(CONFIGS.parent / "benchmarks/by_claim.jsonnet", given)["train"]
    for train, held in folds_of(rows, 5, 1):
        assert {rows[i].first for i in train}.isdisjoint(rows[i].first for i in held)
        assert {rows[i].second for i in train} & {rows[i].second for i in held}


def test_where_no_clean_split_exists_the_run_says_how_much_is_shared(tmp_path, capsys):
    file = table(tmp_path / "a.csv", lambda n: f"evidence {(n + 1) // 2 % 5}")
    world.run("kd-fit", file, "--dry-run", "--generations", 0, *sets(members="ngrams", test="split"))
    assert "36 of 36 test rows share evidence with a training row" in "".join(capsys.readouterr())


def test_a_split_column_that_is_missing_is_refused(tmp_path):
    message = world.failure(
        "kd-fit", table(tmp_path / "a.csv", str), "--dry-run", *sets(members="ngrams", split_by="Author")
    )
    assert "a.csv, line 2" in message and "'Author'" in message


@pytest.mark.usefixtures("no_report")
def test_a_run_from_before_these_rules_recovers_with_its_own_split(tmp_path):
    file = table(tmp_path / "a.csv", lambda n: f"evidence {n // 6}")
    job = world.Job(CONFIGS / "ckd_custom.jsonnet", {"train": file, "student": "tfidf_linear", "test": "split"})
    earlier = tmp_path / "earlier.jsonnet"
    equal_texts = "{ rows(part):: super.rows(part) + { connected: false } }"
    earlier.write_text(f"(import 'training_config/ckd_custom.jsonnet') + {equal_texts}")

    def tested(job, run, *flags):
        job.chain(tmp_path / run, 0, *flags)
        return {row["claim"] for row in world.read_lines(tmp_path / run / "gen0/predictions/test.jsonl")}

    first = tested(world.Job(earlier, job.settings), "old")
    for path in (tmp_path / "old").rglob("job.json"):
        path.write_text(json.dumps(world.read_json(path) | {"format": 1}))
    (tmp_path / "old/gen0/result.json").unlink()
    assert tested(job, "old", "--recover") == first != tested(job, "new")


def test_pages_that_have_only_a_menu_in_common_share_no_evidence():
    def page(claim, topic):
        sentences = ["Skip to content", *(f"Fact {n} about the {topic}." for n in range(10))]
        return ClaimLayout().row({"claim": claim, "evidence": sentences}, "")

    held = [page("Tea is hot.", "kettle"), page("Rain fell.", "mill")]
    assert leaks.shared([page("Mills turn.", "mill")], held, claims=True) == {"share evidence with a training row": 1}


def with_copies(folder):
    """Of 44 test rows, 0 and 20 are training rows, 30 is a retweet of one, and 43 has another target than one."""
    train = [*OPINIONS[:80], OPINIONS[0] | {"text": TEXT}]
    learnt = {leaks.bare(row["text"]) for row in train}
    # Short texts are near no other.
    test = [row for row in OPINIONS[900:] if leaks.bare(row["text"]) not in learnt][:40]
    test = [row | {"text": " ".join([*row["text"].split()[-4:], f"n{n}"])} for n, row in enumerate(test)]
    test.insert(0, train[5])
    test.insert(20, train[6] | {"text": train[6]["text"].upper()})
    test.insert(30, train[-1] | {"text": f"RT @a: {TEXT} honestly"})
    test.append(train[-1] | {"target": "another matter"})
    return {"train": str(write_csv(folder / "train.csv", train)), "test": str(write_csv(folder / "test.csv", test))}


def unscored(run):
    lines = read_lines(run / "predictions/test.jsonl")
    assert len(lines) == 44
    scored = [line for line in lines if line.get("scored", True)]
    chosen = [max(line["logits"], key=line["logits"].get) for line in scored]
    accuracy = accuracy_score([line["label"] for line in scored], chosen)
    assert read_json(run / "result.json")["test"]["accuracy"] == pytest.approx(accuracy)
    return [position for position, line in enumerate(lines) if line not in scored]


def linear(files):
    return world.Job(CONFIGS / "ckd_custom.jsonnet", files | {"student": "tfidf_linear", "epochs": 1})


def test_a_fit_predicts_copies_of_training_rows_but_does_not_score_them(tmp_path, capsys):
    files = with_copies(tmp_path)
    world.run("kd-fit", files["train"], "--test", files["test"], "-s", tmp_path / "run", *sets(members="ngrams"))
    assert unscored(tmp_path / "run/gen0") == [0, 20, 30]
    assert "Not scored: 3 of 44 test rows" in "".join(capsys.readouterr())
    copy = read_lines(tmp_path / "run/gen0/predictions/test.jsonl")[0]
    assert max(copy["logits"], key=copy["logits"].get) == OPINIONS[5]["label"]


def test_the_papers_runs_score_copies_only_in_a_published_set(tmp_path, capsys):
    job = linear(with_copies(tmp_path) | {"validation": str(write_csv(tmp_path / "dev.csv", OPINIONS[300:340]))})
    assert unscored(job.train(tmp_path / "own")) == [0, 20, 30]
    manifest = {"format": 1, "name": "am", "seed": 13, "counts": {"train.csv": 81, "test.csv": 44}}
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    capsys.readouterr()
    assert unscored(job.train(tmp_path / "published")) == []
    assert "A published set is scored whole" in " ".join("".join(capsys.readouterr()).split())


def test_a_stopped_run_of_an_earlier_release_goes_on_with_all_its_test_rows(tmp_path):
    job = linear(with_copies(tmp_path))
    earlier = tmp_path / "earlier.jsonnet"
    scores_all = "{ rows(part):: super.rows(part) + { keeps_copies: true } }"
    earlier.write_text(f"(import 'training_config/ckd_custom.jsonnet') + {scores_all}")
    run = world.Job(earlier, job.settings).train(tmp_path / "run")
    (run / "job.json").write_text(json.dumps(read_json(run / "job.json") | {"format": 3}))
    (run / "result.json").unlink()
    assert unscored(job.train(run, "--recover")) == []


def test_a_test_file_of_nothing_but_training_rows_is_refused(tmp_path):
    file = with_copies(tmp_path)["train"]
    assert "none can be scored" in world.failure("kd-fit", file, "--test", file, "--dry-run", *sets(members="ngrams"))
