"""The commands and the Python of the manual, taken from its pages and run in order, with small models."""

import ast
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas
import pytest
import transformers

from allennlp_kd import api
from allennlp_kd.commands import scripts
from allennlp_kd.delex.tagging import DEFAULT_TYPER
from allennlp_kd.hub.pins import PINS
from tests import world
from tests.fitting.test_claims import claims_with_documents
from tests.world import CLAIMS, OPINIONS, ROOT, read_csv, write_csv, write_lines

NEW_ROWS = world.without_labels(OPINIONS[1000:1030])
INSTALLS = ("make demo", "make test", "pip install")
"""`make test-matrix` runs such lines. Any other line of a page must run here."""


def blocks_of(page):
    """Returns the language and the text of each block of shell or Python."""
    return re.findall(r"^```(sh|python)\n(.*?)^```", Path(page).read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def commands_of(block):
    lines = [line for line in block.replace("\\\n", " ").splitlines() if not line.startswith(INSTALLS)]
    return list(filter(None, (shlex.split(line, comments=True) for line in lines)))


def run_command(program, *arguments):
    if program in ("allennlp", "kd-run"):
        {"allennlp": world.run, "kd-run": world.kd_run}[program](*arguments)
    else:
        scripts.main(program, list(map(str, arguments)))


def save_codebook_of(page):
    codebook = re.findall(r"```yaml\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)[0]
    Path("codebook.yaml").write_text(codebook)


def run_page(page, added=None, after=None):
    """Runs a page in this process, and returns its Python names.

    For some subcommands, `added` has further flags, and `after` has what the reader does next. Under "python", that
    is a function of the names so far.
    """
    names = {}
    for language, block in blocks_of(ROOT / page):
        if language == "python":
            exec(block, names)
            if "python" in (after or {}):
                after["python"](names)
            continue
        for program, *arguments in commands_of(block):
            name = arguments[0] if program in ("allennlp", "kd-run") else program
            run_command(program, *arguments, *(added or {}).get(name, []))
            if name in (after or {}):
                after[name]()
    return names


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_csv(Path("new_rows.csv"), NEW_ROWS)


@pytest.fixture
def small_checkpoints(encoder, entailer, small_recipes):
    """transformers takes a folder before a checkpoint of the same name, so the pages' defaults load small models."""
    config = transformers.AutoConfig.from_pretrained(encoder)
    transformers.BertForMaskedLM(config).save_pretrained(shutil.copytree(encoder, DEFAULT_TYPER))
    for name in {*PINS, "vinai/bertweet-base"} - {DEFAULT_TYPER}:
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).symlink_to(entailer if "nli" in name else encoder)


@pytest.mark.usefixtures("no_report", "small_checkpoints")
def test_the_readme_runs():
    Path("copy").mkdir()
    for part, start in (("train", 0), ("val", 100), ("test", 200)):
        write_csv(Path(f"copy/raw_{part}_all_onecol.csv"), OPINIONS[start : start + 60])
    write_csv(Path("my_rows.csv"), OPINIONS[:100])
    write_lines(Path("new_rows.jsonl"), NEW_ROWS)
    write_lines(Path("my_claims.jsonl"), CLAIMS[:60])
    world.run("kd-init", ".")
    short = world.sets(epochs=1, validations_per_epoch=1)
    run_page("README.md", {"train": short, "kd-generations": short, "kd-data": ["--from", "copy"]})
    assert [row["text"] for row in read_csv("labelled.csv")] == [row["text"] for row in NEW_ROWS]


def town():
    """Returns texts with their true answers. Angry ones are far more often against, and their kind makes no odds."""
    generator, count = np.random.default_rng(0), 450
    rows = pandas.DataFrame({"tone": generator.choice(["calm", "angry"], count)})
    is_against = generator.random(count) < np.where(rows["tone"] == "angry", 0.7, 0.2)
    rows["stance"] = np.where(is_against, "against", generator.choice(["favor", "none"], count))
    rows["kind"] = generator.choice(["opinion", "report"], count)
    rows["text"] = rows.agg(" ".join, axis=1) + " number " + rows.index.astype(str)
    return rows.assign(target=generator.choice(["bike lanes", "night buses"], count), party=["Left", "Right"] * 225)


TOWN = town()
QUESTIONS = ["stance", "tone", "kind"]


def coded(rows, coder=None):
    """Fills in the blank answers of a sheet. Ben takes every third text that is against for one without a side."""
    truth = TOWN.set_index("text").loc[rows["text"]].set_index(rows.index)
    if "settled" in rows:
        return rows.assign(settled=[truth.loc[row, question] for row, question in rows["question"].items()])
    errs = (rows.get("coder", coder) == "ben") & (truth["stance"] == "against") & (np.arange(len(rows)) % 3 == 0)
    truth["stance"] = truth["stance"].mask(errs, "none")
    return rows.assign(**{name: truth[name].where(rows[name].isna(), rows[name]) for name in QUESTIONS})


def code_workbook(file, titles=None, coder=None):
    """Types into the cells, as a coder would, so that the rest of the workbook stays."""
    workbook = openpyxl.load_workbook(file)
    for title in titles or workbook.sheetnames[:1]:
        rows = coded(pandas.read_excel(file, title), coder)
        for name in {*QUESTIONS, "settled"} & set(rows):
            for number, answer in enumerate(rows[name], 2):
                workbook[title].cell(number, rows.columns.get_loc(name) + 1, answer)
    workbook.save(file)


def code_frames(names):
    if "review" not in names:
        names["sheet"] = coded(names["sheet"])
    elif "settled" not in names:
        names["review"] |= {title: coded(names["review"][title]) for title in ("disagreements", "check")}


@pytest.mark.usefixtures("no_report", "small_checkpoints")
def test_the_tutorial_finds_what_the_true_answers_give():
    TOWN.drop(columns=QUESTIONS).to_csv("corpus.csv", index=False)
    save_codebook_of("docs/tutorial.md")
    after = {
        "kd-sample": lambda: [code_workbook(f"sheet_{name}.xlsx", coder=name) for name in ("anna", "ben")],
        "kd-review": lambda: code_workbook("review.xlsx", ["disagreements", "check"]),
        "python": code_frames,
    }
    names = run_page("docs/tutorial.md", after=after)
    assert "party" not in pandas.read_excel("sheet_anna.xlsx")
    assert (pandas.read_excel("coded.xlsx")["tone_label"] == TOWN["tone"]).mean() > 0.9
    assert Path("shares.pdf").read_bytes().startswith(b"%PDF")

    is_against = TOWN["stance"] == "against"
    for name, by in (("shares", "party"), ("by_tone", "tone")):
        for table in (pandas.read_csv(f"{name}.csv"), names[name]):
            against = table.query("label == 'against'").set_index(by)
            assert is_against.groupby(TOWN[by]).mean()[against.index].between(against["low"], against["high"]).all()
    odds = is_against.groupby(TOWN["tone"]).agg(lambda rows: rows.sum() / (~rows).sum())
    for table in (pandas.read_csv("coefficients.csv"), names["coefficients"]):
        assert list(table["term"]) == ["Intercept", "tone[angry]", "kind[report]"]
        assert 0 < table["low"][1] < np.log(odds["angry"] / odds["calm"]) < table["high"][1]


@pytest.mark.usefixtures("no_report", "small_checkpoints")
def test_the_claims_page_runs():
    claims = pandas.DataFrame(claims_with_documents(420))
    labels = dict(zip(claims["claim"], claims.pop("label"), strict=True))
    # Every other claim is supported: so half of the old system's are, and all of the new one's.
    claims.assign(system=["old", "old", "new", "old", "old", "other"] * 70).to_csv("claims.csv", index=False)

    def label_the_top_of_the_sheet():
        sheet = pandas.read_excel("sheet.xlsx")
        sheet.assign(label=sheet["claim"][:90].map(labels)).to_excel("sheet.xlsx", index=False)

    run_page("docs/claims.md", {"kd-fit": ["--generations", 0]}, {"kd-sample": label_the_top_of_the_sheet})
    assert pandas.read_csv("checked.csv")["missing_from_evidence"].notna().tolist() == [False, True] * 210
    shares = pandas.read_csv("shares.csv").query("label == 'supports'").set_index("system")
    assert shares["share"].to_dict() == pytest.approx({"old": 0.5, "new": 1, "other": 0}, abs=0.05)
    assert shares["low"]["old"] < 0.5 < shares["high"]["old"]


@pytest.mark.usefixtures("no_report", "small_checkpoints")
def test_the_codebooks_page_runs():
    page = (ROOT / "docs/codebooks.md").read_text(encoding="utf-8")
    save_codebook_of("docs/codebooks.md")
    answers = [line.split("|")[2:5] for line in page.splitlines() if line.startswith("| An Act")]
    laws = [{"text": text} for text in dict.fromkeys(row["text"] for row in OPINIONS[:90])]
    write_csv(Path("laws.csv"), laws)
    coded = (dict(zip(("topic", "economy", "values"), answers[number % 3], strict=True)) for number in range(61))
    write_csv(Path("sheet.csv"), [law | cells for law, cells in zip(laws, coded, strict=False)])
    run_page("docs/codebooks.md")
    assert {"topic_label", "values_probability_care"} <= read_csv("coded.csv")[0].keys()
    assert {row["question"] for row in read_csv("shares.csv")} == {"topic", "economy", "values"}


def test_the_shipping_page_runs_with_nothing_but_the_folders_requirements(fitted):
    shutil.copytree(fitted, "runs/town")
    world.copy_checkout(Path("path/to/allennlp_kd"))
    (_, export), (_, install), (_, program) = blocks_of(ROOT / "docs/shipping.md")
    run_command(*commands_of(export)[0])
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    # The Python that runs the tests makes the new environment, and lends it none of its packages.
    environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), environment["PATH"]])
    environment["PIP_COMPILE"] = "false"

    def output_of(*command, folder="."):
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    output_of("bash", "-e", "-c", install)
    installed = {package.name for package in Path("light").glob("lib/*/site-packages/*")}
    assert "allennlp_kd" in installed and not installed & {"torch", "allennlp", "transformers", "sklearn"}
    expected = [row["confidence"] for row in api.load("town_onnx").predict(NEW_ROWS)]
    assert [float(row["confidence"]) for row in read_csv("labelled.csv")] == pytest.approx(expected, abs=1e-3)

    python = Path("light/bin/python").absolute()
    assert output_of(python, "-c", program).split()[0] in world.SPELT.values()
    (without_our_code,) = [block for language, block in blocks_of("town_onnx/README.md") if language == "python"]
    probabilities = ast.literal_eval(output_of(python, "-c", without_our_code, folder="town_onnx"))
    assert len(probabilities) == 3 and sum(probabilities.values()) == pytest.approx(1, abs=1e-5)
    output_of("light/bin/kd-run", "predict", "town_onnx", "new_rows.csv", "--output", "a.xlsx", "--shares", "b.csv")
    serving = subprocess.run(
        ["light/bin/kd-run", "serve", "town_onnx"], env=environment, capture_output=True, timeout=60
    )
    assert b"pip install fastapi uvicorn" in serving.stderr


def test_the_running_page_runs(exported, monkeypatch):
    monkeypatch.setattr("dask.system.CPU_COUNT", 1)
    Path("town_onnx").symlink_to(exported)
    write_lines(Path("posts.jsonl"), [{"body": row["text"]} for row in NEW_ROWS])
    Path("tweets").mkdir()
    write_csv(Path("tweets/march.csv"), NEW_ROWS)
    shell = "".join(block for language, block in blocks_of(ROOT / "docs/running.md") if language == "sh")
    predict, serve, curl, cluster = commands_of(shell)
    world.kd_run(*predict[1:])
    world.kd_run(*cluster[1:])
    assert len(pandas.read_parquet("labelled.parquet")) == len(pandas.read_parquet("labelled")) == len(NEW_ROWS)
    # The page's port may be another program's, so the server takes a free one.
    with subprocess.Popen([world.KD_RUN, *serve[1:], "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+", server.stdout.readline()).group()
            curl = [argument.replace("http://127.0.0.1:8000", address) for argument in curl]
            assert f"{address}/predict" in curl
            answer = subprocess.run([*curl, "--noproxy", "*"], capture_output=True, check=True, timeout=60).stdout
        finally:
            server.terminate()
    assert json.loads(answer)["predictions"][0]["label"] in world.SPELT.values()
