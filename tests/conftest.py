import functools
import logging
import os

import _jsonnet
import allennlp.commands
import pytest

from allennlp_kd.data.leaks import bare
from allennlp_kd.fitting import recipes
from tests import encoders, world
from tests.world import CLAIMS, CONFIGS, FAST, OPINIONS, SHEET, Job, sets, without_labels, write_csv, write_lines


@pytest.fixture(scope="session", autouse=True)
def _own_tag_cache(tmp_path_factory):
    os.environ["ALLENNLP_KD_CACHE"] = str(tmp_path_factory.mktemp("tags"))


@pytest.fixture(scope="session", autouse=True)
def _plugins_imported_once():
    """AllenNLP walks all its modules again for every command, which takes longer than most tests."""
    allennlp.commands.import_plugins = functools.cache(allennlp.commands.import_plugins)


@pytest.fixture(scope="session", autouse=True)
def _shipped_configs_evaluated_once():
    """Jsonnet takes a quarter of a second each time, and the shipped configs do not change during the tests."""
    evaluate, results = _jsonnet.evaluate_snippet, {}

    def remembering(name, source, **options):
        if source not in results or str(CONFIGS) not in source.partition(";")[0]:
            results[source] = evaluate(name, source, **options)
        return results[source]

    _jsonnet.evaluate_snippet = remembering


@pytest.fixture(autouse=True)
def _same_log_handlers():
    """Commands take over the root logger, as they may in a process of their own."""
    root = logging.getLogger()
    handlers, level = list(root.handlers), root.level
    yield
    root.handlers = handlers
    root.setLevel(level)
    logging.getLogger("allennlp.common.params").disabled = False


@pytest.fixture
def no_report(monkeypatch):
    """For tests of training: drawing the report would take longer than all the rest."""
    for module in ("generations", "study"):
        monkeypatch.setattr(f"allennlp_kd.commands.{module}.write_and_show", lambda *arguments: None)


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    return world.build_bert(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def stance(tmp_path_factory, encoder):
    folder = tmp_path_factory.mktemp("stance")
    validation, test = (world.without_copies(OPINIONS[start : start + 100], OPINIONS[:600]) for start in (900, 1000))
    files = {"train": OPINIONS[:96], "validation": validation[:50], "test": test[:60]}
    settings = {part: str(write_csv(folder / f"{part}.csv", rows)) for part, rows in files.items()}
    small = {"encoder": encoder, "epochs": 1, "batch_size": 16, "learning_rate": 0.003, "validations_per_epoch": 2}
    return Job(CONFIGS / "ckd_custom.jsonnet", settings | small | {"precision": "fp32", "device": "cpu"})


def _with_own_tags(row):
    name = row["claim"].split(" of ")[0].removeprefix("The ")
    return row | {"claim_entities": [{"start": 4, "end": 4 + len(name), "type": "ORG"}]}


@pytest.fixture(scope="session")
def group(tmp_path_factory, encoder):
    """Its rows bring their own tags, so it needs no tagger."""
    folder = tmp_path_factory.mktemp("claims")
    files = {"train": CLAIMS[:64], "validation": CLAIMS[300:330], "test": CLAIMS[400:430]}
    settings = {
        part: str(write_lines(folder / f"{part}.jsonl", map(_with_own_tags, rows))) for part, rows in files.items()
    }
    small = {"encoder": encoder, "epochs": 1, "learning_rate": 0.003, "views": ["lexical", "oa_ner"]}
    return Job(CONFIGS / "gl_custom.jsonnet", settings | small | {"precision": "fp32", "device": "cpu"})


@pytest.fixture(scope="session")
def chain(tmp_path_factory, stance):
    """Generations 0 to 2, trained well enough to beat chance. Tests must not change it."""
    folder = tmp_path_factory.mktemp("chain")
    stance.but(train=write_csv(folder / "train.csv", OPINIONS[:600]), epochs=4).chain(folder / "run", 2)
    return folder / "run"


@pytest.fixture(scope="session")
def archive(chain):
    return chain / "model.tar.gz"


@pytest.fixture(scope="session")
def group_run(tmp_path_factory, group):
    return group.train(tmp_path_factory.mktemp("group") / "run")


@pytest.fixture(scope="session")
def entailer(tmp_path_factory):
    folder = tmp_path_factory.mktemp("entailer") / "encoder"
    return encoders.build(folder, "deberta", labels=["contradiction", "entailment", "neutral"])


@pytest.fixture
def small_recipes(encoder, entailer, monkeypatch):
    """Every effort's members, with small encoders in place of the hub's."""
    for table in (recipes.ENGLISH, recipes.OTHER_LANGUAGES, recipes.WITHOUT_LABELS, recipes.CLAIMS_WITHOUT_LABELS):
        for effort, members in table.items():
            small = {"entailment": entailer, "zero_shot": entailer}
            own = [x if x == "ngrams" else x | {"encoder": small.get(x["type"], encoder)} for x in members]
            own = [x | {"layer": 1} if "layer" in x else x for x in own]
            monkeypatch.setitem(table, effort, own)
    monkeypatch.setattr("allennlp_kd.plugin.running.training.VISITS", 1)
    monkeypatch.setattr("allennlp_kd.committee.fine_tuned.VISITS", 1)


@pytest.fixture(scope="session")
def fitted(tmp_path_factory, encoder, entailer):
    """A half-labelled sheet, more unlabelled rows, and test rows. Tests must not change it."""
    folder = tmp_path_factory.mktemp("fit")
    members = [
        "ngrams",
        {"type": "embeddings", "encoder": encoder},
        {"type": "entailment", "encoder": entailer, "epochs": 1},
    ]
    test = world.without_copies(OPINIONS[980:], SHEET[:150])
    copies = {bare(row["text"]) for row in OPINIONS[980:] if row not in test}
    more = [row for row in OPINIONS[400:1000] if bare(row["text"]) not in copies]
    world.run(
        *("kd-fit", write_csv(folder / "sheet.csv", SHEET), "-s", folder / "run"),
        *("--unlabelled", write_csv(folder / "more.csv", without_labels(more))),
        *("--test", write_csv(folder / "test.csv", test)),
        *sets(members=members, encoder=encoder, learning_rate=0.005, epochs=6, freeze_embeddings=False, **FAST),
        *sets(keep="student"),
    )
    return folder / "run"


@pytest.fixture(scope="session")
def exported(tmp_path_factory, fitted):
    """The student of `fitted` as an ONNX folder in fp32, with its committee."""
    folder = tmp_path_factory.mktemp("exported") / "model"
    world.run("kd-export", fitted, folder, "--format", "onnx", "--precision", "fp32", "--with-committee")
    return folder
