import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pandas
import pytest
from distributed import Client, LocalCluster

from allennlp_kd.runtime import cluster
from allennlp_kd.runtime.files import Options
from allennlp_kd.runtime.loading import ModelSource
from tests import world
from tests.world import OPINIONS, kd_run, write_csv


def folder_of(path, files, rows):
    path.mkdir()
    for number in range(files):
        own = [row | {"text": f"{row['text']} {number}"} for row in world.without_labels(OPINIONS[:rows])]
        write_csv(path / f"{number}.csv", own)
    return path


@pytest.fixture(scope="module")
def workers():
    own = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **own) as started:
        yield started


def test_a_worker_is_killed_midway_and_the_output_is_that_of_one_process(workers, exported, tmp_path):
    files, output = folder_of(tmp_path / "in", 8, 1000), tmp_path / "out"
    with Client(workers, set_as_default=False) as client, ThreadPoolExecutor(1) as pool:
        victim = min(client.run(os.getpid).values())
        done = pool.submit(
            cluster.predict, ModelSource(str(exported)), files, output, Options(), workers.scheduler_address
        )
        while not (done.done() or list(output.glob("part-*"))):
            time.sleep(0.005)
        os.kill(victim, signal.SIGKILL)
        assert len(list(output.glob("part-*"))) < 8
        assert "8,000 rows in 8 parts" in done.result()
    kd_run("predict", exported, files, "--output", tmp_path / "one.parquet")
    pandas.testing.assert_frame_equal(pandas.read_parquet(output), pandas.read_parquet(tmp_path / "one.parquet"))
    assert [file.name for file in output.glob(".*")] in ([], [".lock"])


def test_finished_parts_are_kept_and_a_bad_file_stops_no_other(workers, exported, tmp_path, capsys):
    files, output = folder_of(tmp_path / "in", 3, 10), tmp_path / "out"
    command = ["predict", exported, files, "--output", output, "--cluster", workers.scheduler_address]
    (files / "1.csv").write_text("text,target\nSo.,tea\nSo.,\n")
    assert "1.csv, line 3" in world.failure(*command, command=kd_run)
    kept = (output / "part-0.csv.parquet").stat().st_mtime_ns
    for changed in ("1.csv", "2.csv"):
        write_csv(files / changed, world.without_labels(OPINIONS[:5]))
    kd_run(*command)
    assert "20 rows in 3 parts, of which 1 were there already" in capsys.readouterr().out
    assert (output / "part-0.csv.parquet").stat().st_mtime_ns == kept
    assert "another model" in world.failure(*command, "--cascade", 0.5, command=kd_run)
    assert "left as it is" in world.failure(*command, "--output", tmp_path, command=kd_run)


def test_local_starts_a_cluster_of_its_own(exported, tmp_path):
    kd_run("predict", exported, folder_of(tmp_path / "in", 1, 10), "--output", tmp_path / "out", "--cluster", "local")
    assert set(pandas.read_parquet(tmp_path / "out")["label"]) <= set(world.SPELT.values())
