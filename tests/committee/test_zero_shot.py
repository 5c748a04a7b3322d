import shutil
import tarfile

import numpy as np
import pytest
import torch
import transformers
from allennlp.data import Vocabulary
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from allennlp_kd import api
from allennlp_kd.committee.member import CrossValidation
from allennlp_kd.committee.zero_shot import CLAIM_CALIBRATIONS, STANCE_CALIBRATIONS, Calibration, ZeroShot
from allennlp_kd.data.rows import Row
from allennlp_kd.encoders.torch_encoder import TorchEncoder
from allennlp_kd.fitting import recipes
from allennlp_kd.hub.pins import PINS, Pin
from tests import world
from tests.committee.test_members import ROWS, build
from tests.world import FAST, OPINIONS, STANCE, probabilities, read_json, sets, without_labels, write_csv


def plain_outputs(entailer, pairs):
    """What transformers alone gives for each pair."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(entailer)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(entailer).float().eval()
    with torch.no_grad():
        return [model(**tokenizer(*pair, return_tensors="pt"), output_hidden_states=True) for pair in pairs]


def test_it_is_logistic_regression_on_the_standardised_first_and_mean_state(entailer):
    member = build({"type": "zero_shot", "encoder": entailer})
    member.fit(ROWS[:30])
    outputs = plain_outputs(entailer, [(row.first, f"The author supports {row.second}.") for row in ROWS])
    states = np.array([np.append(one.hidden_states[-1][0, 0], one.hidden_states[-1][0].mean(0)) for one in outputs])
    regression = LogisticRegression(C=2.3 / states.shape[1], class_weight="balanced")
    expected = make_pipeline(StandardScaler(), regression).fit(
        states[:30], [STANCE.index(row.label) for row in ROWS[:30]]
    )
    found = torch.tensor(member.logits(ROWS[30:])).softmax(1).numpy()
    assert found == pytest.approx(expected.predict_proba(states[30:]), abs=0.005)


def test_without_labels_each_stance_counts_by_how_far_its_hypothesis_is_entailed(entailer):
    member = build({"type": "zero_shot", "encoder": entailer, "pretrained_head": True})
    outputs = plain_outputs(entailer, [("So.", "The author supports tea."), ("So.", "The author is against tea.")])
    margins = [float(one.logits[0, 1] - one.logits[0, 0]) for one in outputs]
    assert member.logits([Row("So.", "tea")])[0] == pytest.approx([*margins, 0], abs=1e-4)


def test_a_shipped_temperature_and_bias_move_stances_but_not_labels_with_other_hypotheses(entailer, monkeypatch):
    def logits(**given):
        member = build({"type": "zero_shot", "encoder": str(entailer), "pretrained_head": True} | given)
        return member.logits([Row("So.", "tea")])[0]

    (favor, against, _), of_own = logits(), logits(hypothesis="It is {label}.")
    monkeypatch.setitem(STANCE_CALIBRATIONS, str(entailer), Calibration(temperature=4, bias=0.5))
    assert logits() == pytest.approx([favor / 4 + 0.5, against / 4 + 0.5, 0], abs=1e-6)
    assert logits(hypothesis="It is {label}.") == pytest.approx(of_own)


def test_claims_that_are_supported_or_not_have_a_temperature_and_bias_of_their_own(entailer, monkeypatch):
    def logits(*labels):
        vocab = Vocabulary(tokens_to_add={"labels": labels})
        member = ZeroShot(vocab, str(entailer), pretrained_head=True, task="verification")
        return member.logits([Row("The mill burned.", "It burned.")])[0]

    (_, margin), of_three = logits("nei", "supports"), logits("supports", "refutes", "nei")
    monkeypatch.setitem(CLAIM_CALIBRATIONS, str(entailer), Calibration(temperature=4, bias=0.5))
    assert logits("nei", "supports") == pytest.approx([-margin / 4 - 0.5, margin / 4 + 0.5], abs=1e-6)
    assert logits("supports", "refutes", "nei") == pytest.approx(of_three)


def test_a_refit_reads_only_the_new_rows_and_prediction_fills_no_cache(entailer, tmp_path, monkeypatch):
    monkeypatch.setenv("ALLENNLP_KD_CACHE", str(tmp_path))
    run, counts = TorchEncoder.run, []
    monkeypatch.setattr(TorchEncoder, "run", lambda self, pairs: counts.append(len(pairs)) or run(self, pairs))
    rows = list({(row.first, row.second): row for row in ROWS}.values())
    for size in (30, 40):
        member = build({"type": "zero_shot", "encoder": entailer})
        member.cross_validate(rows[:size], CrossValidation(tmp_path))
        assert sum(counts) == size
    for _ in range(2):
        member.logits([Row("A new text.", "tea")])
    assert sum(counts) == 42


@pytest.mark.parametrize("labelled", [True, False])
def test_its_onnx_folder_gives_the_archives_probabilities(labelled, entailer, tmp_path):
    rows = OPINIONS[:60] if labelled else [row | {"label": ""} for row in OPINIONS[:20]]
    given = sets(members=[{"type": "zero_shot", "encoder": entailer}], labels=STANCE, **FAST)
    world.run("kd-fit", write_csv(tmp_path / "rows.csv", rows), "-s", tmp_path / "run", *given)
    world.run("kd-export", tmp_path / "run", tmp_path / "onnx", "--format", "onnx", "--precision", "fp32")
    new = without_labels(OPINIONS[100:120])
    expected = probabilities(api.load(tmp_path / "run").predict(new))
    assert np.ptp(expected) > 0.01
    assert probabilities(api.load(tmp_path / "onnx").predict(new)) == pytest.approx(expected, abs=1e-4)


def test_an_archive_names_a_pinned_checkpoint_and_holds_any_other_encoder_whole(entailer, tmp_path, monkeypatch):
    commit = "a" * 40
    hub = tmp_path / "hub"
    shutil.copytree(entailer, hub / "models--someone--entailer/snapshots" / commit)
    folder = shutil.copytree(entailer, tmp_path / "folder")
    monkeypatch.setitem(PINS, "someone/entailer", Pin(commit, "MIT", "Nothing", 1))
    for name in ("AutoConfig", "AutoTokenizer", "AutoModel"):
        load = getattr(transformers, name).from_pretrained

        def from_our_hub(name, load=load, **options):
            return load(name, **options | {"cache_dir": hub, "local_files_only": True})

        monkeypatch.setattr(getattr(transformers, name), "from_pretrained", from_our_hub)
    monkeypatch.setattr("allennlp_kd.hub.sentence_pieces.restore_normalization", lambda *arguments: None)

    stores_encoder = []
    for encoder in ("someone/entailer", str(folder)):
        model = api.PairClassifier(members=[{"type": "zero_shot", "encoder": encoder}], settings=FAST)
        # Even a random encoder can learn these labels, and so gets a vote.
        labels = ["favor" if len(row["text"]) > 55 else "against" for row in OPINIONS[:45]]
        model.fit(without_labels(OPINIONS[:45]), labels)
        model.save(tmp_path / f"{len(stores_encoder)}.tar.gz")
        with tarfile.open(tmp_path / f"{len(stores_encoder)}.tar.gz") as archive:
            stores_encoder.append(
                any(".transformer." in name for name in torch.load(archive.extractfile("weights.th")))
            )
    assert stores_encoder == [False, True]
    shutil.rmtree(folder)
    monkeypatch.setitem(PINS, "someone/entailer", Pin("b" * 40, "MIT", "Nothing", 1))
    named, whole = (probabilities(api.load(tmp_path / f"{n}.tar.gz").predict(OPINIONS[50:60])) for n in range(2))
    assert named == pytest.approx(whole, abs=1e-4)

    # The rows that the fit read are looked up, and new ones are not kept.
    read, run = [], TorchEncoder.run
    monkeypatch.setattr(TorchEncoder, "run", lambda encoder, pairs: read.append(len(pairs)) or run(encoder, pairs))
    rows = OPINIONS[:45] + OPINIONS[50:53]
    recalled = probabilities(api.load(tmp_path / "0.tar.gz", precision=FAST["precision"]).predict(rows))
    assert read == [3]
    assert recalled == pytest.approx(probabilities(api.load(tmp_path / "1.tar.gz").predict(rows)), abs=1e-4)


@pytest.mark.usefixtures("small_recipes")
def test_a_stopped_run_keeps_its_teacher_when_the_default_becomes_an_int8_one(entailer, tmp_path, monkeypatch):
    def teacher_of(run):
        return read_json(tmp_path / run / "job.json")["settings"]["members"][-1]

    def stop(*arguments):
        raise RuntimeError

    command = "kd-fit", write_csv(tmp_path / "rows.csv", OPINIONS[:60]), *sets(**FAST), "-s"
    earlier = {"type": "zero_shot", "encoder": str(entailer)}
    with monkeypatch.context() as patched, pytest.raises(RuntimeError):
        patched.setitem(recipes.ENGLISH, "standard", ["ngrams", earlier])
        patched.setattr("allennlp_kd.fitting.committee.fit_in", stop)
        world.run(*command, tmp_path / "stopped")
    world.run(*command, tmp_path / "stopped", "--recover")
    assert teacher_of("stopped") == earlier and not api.load(tmp_path / "stopped").model.student.members[1].int8
    world.run(*command, tmp_path / "new")
    assert teacher_of("new")["int8"] and api.load(tmp_path / "new").model.student.members[2].int8
