"""The product as a new user meets it: from a wheel, in an empty directory, by the README's own commands."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from allennlp_kd import api
from tests import world
from tests.world import CLAIMS, OPINIONS, ROOT, read_lines, write_csv, write_lines


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A copy of the checkout, as a git repository."""
    ignored = shutil.ignore_patterns(".*", "runs", "build", "*.egg-info", "__pycache__")
    copy = tmp_path_factory.mktemp("source") / "allennlp_kd"
    shutil.copytree(
        ROOT, copy, ignore=lambda folder, names: ignored(folder, names) | ({"data"} if Path(folder) == ROOT else set())
    )
    for command in ("init", "add .", "-c user.name=Test -c user.email=test@example.org commit --no-gpg-sign -m Copy"):
        subprocess.run(["git", *command.split()], cwd=copy, check=True, capture_output=True)
    return copy


@pytest.fixture(scope="module")
def wheel(source):
    subprocess.run([sys.executable, "-m", "build", "--outdir", source.parent, source], check=True, capture_output=True)
    return next(source.parent.glob("*.whl"))


def pip(environment, *arguments):
    command = [sys.executable, "-m", "pip", "--python", environment / "bin/python", "--quiet", *arguments]
    subprocess.run(command, check=True, capture_output=True)


def test_the_light_environment_predicts_from_the_wheel_and_from_a_git_url(source, wheel, exported, tmp_path):
    venv.create(light := tmp_path / "venv")
    pip(light, "install", "--no-compile", "-r", exported / "requirements.txt", "-c", ROOT / "constraints.txt")
    expected = [row["label"] for row in api.load(exported).predict(OPINIONS[:30])]
    write_csv(tmp_path / "rows.csv", world.without_labels(OPINIONS[:30]))

    def kd_run(*arguments):
        environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
        command = [light / "bin/kd-run", *arguments]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    for number, given in enumerate((wheel, f"git+{source.as_uri()}")):
        pip(light, "install", "--no-deps", "--force-reinstall", given)
        done = kd_run("predict", exported, "rows.csv", "--output", f"{number}.csv")
        assert done.returncode == 0, done.stderr
        assert [row["label"] for row in world.read_csv(tmp_path / f"{number}.csv")] == expected
    assert not {"torch", "allennlp", "transformers"} & {own.name for own in light.glob("lib/*/site-packages/*")}
    assert "pip install fastapi uvicorn" in kd_run("serve", exported).stderr


def test_the_wheel_trains_and_predicts_outside_the_checkout(wheel, encoder, tmp_path):
    venv.create(tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    (site,) = (tmp_path / "venv/lib").glob("*/site-packages")
    pip(tmp_path / "venv", "install", "--no-deps", wheel)
    home = tmp_path / "home"
    home.mkdir()

    def run(*arguments):
        environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"} | {"HOME": str(home)}
        return subprocess.run([python, *arguments], cwd=home, env=environment, capture_output=True, text=True)

    assert run("-c", "import allennlp_kd.runtime").returncode == 0
    assert "pip install --no-deps allennlp==2.10.1" in run("-c", "import allennlp_kd.commands").stderr
    # The dependencies are borrowed. A folder named in a .pth file has none of its own .pth files run.
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib") + "\n")
    assert run("-c", "import allennlp_kd; print(allennlp_kd.__file__)").stdout.startswith(str(site))
    for arguments in (
        ["kd-init", "."],
        [
            "kd-generations",
            "examples/stance.jsonnet",
            "--generations",
            "1",
            *world.sets(encoder=encoder, epochs=1, max_instances=64),
        ],
        ["predict", "runs/stance/model.tar.gz", "examples/new_opinions.jsonl", "--output-file", "out.jsonl"],
    ):
        done = run(world.ALLENNLP, *arguments)
        assert done.returncode == 0, done.stderr
        assert "INFO - allennlp.common.params" not in done.stdout + done.stderr
    assert len(read_lines(home / "out.jsonl")) == 3
    assert (home / "runs/stance/report.html").exists()


def readme_commands():
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL)
    lines = "".join(blocks).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("allennlp ")]


@pytest.mark.usefixtures("no_report", "small_recipes")
def test_the_readmes_commands_run(encoder, tmp_path, monkeypatch):
    """As typed, on made-up files, with a small encoder and few rows added."""
    monkeypatch.chdir(tmp_path)
    Path("copy").mkdir()
    for part, start in (("train", 0), ("val", 100), ("test", 200)):
        write_csv(Path(f"copy/raw_{part}_all_onecol.csv"), OPINIONS[start : start + 60])
    write_csv(Path("my_rows.csv"), OPINIONS[:100])
    write_csv(Path("new_rows.csv"), OPINIONS[300:310])
    write_lines(Path("new_rows.jsonl"), OPINIONS[300:310])
    write_lines(Path("my_claims.jsonl"), CLAIMS[:60])
    small = world.sets(encoder=encoder, epochs=1, validations_per_epoch=1)
    added = {"train": small, "kd-generations": small, "kd-data": ["--from", "copy"]}
    world.run("kd-init", ".")
    commands = readme_commands()
    for command in commands:
        world.run(*command, *added.get(command[0], []))
    assert {"kd-fit", "train", "kd-generations", "kd-data", "predict", "kd-predict"} <= {
        command[0] for command in commands
    }
    assert len(world.read_json("runs/chain/summary.json")["generations"]) == 4
    assert len(world.read_csv("labelled.csv")) == 10


def test_init_keeps_a_users_changes(tmp_path, capsys):
    world.run("kd-init", tmp_path)
    config = tmp_path / "training_config/ckd_custom.jsonnet"
    config.write_text("mine")
    world.run("kd-init", tmp_path)
    assert config.read_text() == "mine"
    assert "Kept your own" in capsys.readouterr().out
