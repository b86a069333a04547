"""sofrito sweep --slurm, against a real Slurm of one node."""

import json
import subprocess
from pathlib import Path

import pytest
from running import PAIR, jobs_by_identity, policy, query, write

WITH_SLURM = Path(__file__).resolve().parent.parent / "support" / "with-slurm"
SWEEP = ("sweep", "pair.ini", "--policy=fifo", "--policy", "srpt", "--vary=rate=500..2000:500")
DATABASE = "it's 100%j $HOME.db"


def on_slurm(sofrito, *command):
    done = subprocess.run(
        [WITH_SLURM, *command], cwd=sofrito.folder, capture_output=True, text=True, check=False
    )
    if done.returncode == 77:
        pytest.skip(done.stderr.strip())
    return done


@pytest.fixture(autouse=True)
def pair(sofrito):
    write(sofrito, "pair.ini", PAIR)


def test_shards_run_as_an_array_and_are_merged_when_they_end(sofrito):
    then_wait = '"$@" && while squeue --noheader | grep -q .; do sleep 0.2; done'
    options = ("--slurm", "--array=1-3 --comment 'two words'", "--db", DATABASE, "--json")
    done = on_slurm(sofrito, "sh", "-c", then_wait, "sh", sofrito.path, *SWEEP, *options)
    assert done.returncode == 0, done.stderr
    shards = sorted(Path(json.loads(done.stdout)["folder"]).glob("*.db"))
    assert [len(query(sofrito, "SELECT id FROM runs", shard)) for shard in shards] == [3, 3, 2]
    sofrito(*SWEEP, "--db=whole.db")
    assert jobs_by_identity(sofrito, DATABASE) == jobs_by_identity(sofrito, "whole.db")
    assert len(sofrito.json("report", DATABASE)) == 8


def test_a_failed_run_shows_in_the_status_and_the_rest_are_merged(sofrito):
    crashing = policy(sofrito, "crashing", "raise(SIGKILL);")
    done = on_slurm(sofrito, sofrito.path, *SWEEP, "--policy", crashing, "--slurm=-a 0-1 --wait")
    assert done.returncode == 1
    assert "see the logs in" in done.stderr
    assert len(sofrito.json("report", "sofrito.db")) == 8


def test_sbatchs_refusal_is_passed_on(sofrito):
    done = on_slurm(sofrito, sofrito.path, *SWEEP, "--slurm=--partition=nowhere")
    assert done.returncode == 1
    assert "invalid partition" in done.stderr.lower()


@pytest.mark.parametrize("needs_gpus", [False, True])
def test_the_merge_asks_for_gpus_only_where_it_must(sofrito, monkeypatch, needs_gpus):
    # The one-node Slurm has no GPU to ask for.
    refusal = 'case "$*" in *gres*) ;; *) exit 1;; esac' if needs_gpus else ""
    write(sofrito, "sbatch", f'#!/bin/sh\n{refusal}\necho "$*" >> accepted\necho 7\n')
    (sofrito.folder / "sbatch").chmod(0o755)
    monkeypatch.setenv("PATH", str(sofrito.folder))
    gpus = "--gres gpu:1 -G1 --mem-per-gpu=4G "
    sofrito(*SWEEP, f"--slurm=-p big {gpus}-t 5")
    shards, merge = (sofrito.folder / "accepted").read_text().splitlines()
    assert f"-p big {gpus}-t 5" in shards
    assert f"-p big {gpus if needs_gpus else ''}-t 5" in merge


def test_the_merge_goes_to_the_cluster_that_took_the_shards(sofrito, monkeypatch):
    write(sofrito, "sbatch", '#!/bin/sh\necho "$*" >> accepted\necho "7;dusk"\n')
    (sofrito.folder / "sbatch").chmod(0o755)
    monkeypatch.setenv("PATH", str(sofrito.folder))
    sofrito(*SWEEP, "--slurm=--clusters=dawn,dusk")
    _, merge = (sofrito.folder / "accepted").read_text().splitlines()
    assert "--dependency=afterany:7 " in merge
    assert [word for word in merge.split() if "clusters" in word][-1] == "--clusters=dusk"


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--slurm="], 1, "without Slurm, use --shard"),
        (["--slurm=--array=1,3"], 2, "--array=1-N"),
        (["--slurm=--comment 'open"], 2, "close its quotes"),
        (["--slurm=", "--shard=1/2"], 2, "--slurm makes the shards"),
    ],
)
def test_what_cannot_be_submitted_says_why(sofrito, monkeypatch, arguments, status, message):
    monkeypatch.setenv("PATH", str(sofrito.folder))  # so that no cluster can be reached
    assert message in sofrito(*SWEEP, *arguments, status=status).stderr
