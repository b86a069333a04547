"""Programs built against the released headers work with today's Sofrito."""

import subprocess
from pathlib import Path

import pytest
from cli.running import column, query
from kept import DATA, copy_kept_files
from support.serving import STEPPED

HERE = Path(__file__).parent

SERVED = (
    STEPPED
    + """
[model quick]
block_time = 20us
input = 1x3x8x8 float16, 5 int64
output = 1x10
max_batch = 4
"""
)


@pytest.fixture(autouse=True)
def kept_files(sofrito):
    copy_kept_files(sofrito)


def built(sofrito, name):
    return sofrito.path.parent / "tests" / "released" / name


def output_of(sofrito, *command):
    done = subprocess.run(command, cwd=sofrito.folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def run_witness(sofrito, *arguments):
    policy = ("--policy", built(sofrito, "witness.so"))
    sofrito("run", "workload.ini", "--device", "ideal", "--log", "slices", *policy, *arguments)


def test_policy_sees_and_decides_what_it_did_in_the_release(sofrito):
    run_witness(sofrito)
    for rows in (
        "job, step, first_stage, priority, dispatch_ns, finish_ns FROM slices",
        "name, time_ns, value FROM counters",
    ):
        released = query(sofrito, f"SELECT {rows} WHERE run = 2", "runs.db")
        assert len(released) > 80
        assert query(sofrito, f"SELECT {rows}") == released


def test_policy_keeps_right_accounts_of_batches(sofrito):
    keys = ("short.max_batch=8", "rate=50000", "jobs=300")
    run_witness(sofrito, *(f"--set={key}" for key in keys))

    def logged(name):
        return column(sofrito, f"SELECT value FROM counters WHERE name = '{name}'")

    assert query(sofrito, "SELECT max(jobs), sum(jobs) FROM batches") == [(8, 300)]
    assert logged("its_slices") == [0] * 300
    assert [logged(name)[-1] for name in ("open_jobs", "in_flight_ns", "in_flight_blocks")] == [
        0
    ] * 3
    # Each batch counts once. A wave of `short` is two jobs' blocks, and `long` takes 800 us.
    sql = "SELECT sum(iif(model = 'short', 2 * 50000 * ((size + 1) / 2), 800000)) FROM batches"
    assert [logged("dispatched_ns")[-1]] == column(sofrito, sql)


def test_scheduler_program_collects_its_jobs(sofrito):
    lines = output_of(sofrito, built(sofrito, "scheduler"), "workload.ini", "runs.db")
    assert lines == [
        *(f"admission {answer}" for answer in (0, 0, 0, 1)),
        *(f"tag {10 + job} job {job} ending 0 timed 1 guard 77" for job in range(3)),
    ]
    [run] = sofrito.json("report", "runs.db", "--experiment", "program")
    assert (run["policy"], run["done"]) == ("fifo", 3)


def client_with_released_library(sofrito):
    output_of(sofrito, "tar", "-xzf", DATA / "client.tar.gz")
    sources = [HERE / "programs" / "client.c", *sofrito.folder.glob("*/*.c")]
    flags = ["-D_GNU_SOURCE", "-I.", "-I", HERE / "include", "-pthread", "-lm"]
    output_of(sofrito, "cc", *sources, *flags, "-o", "old-client")
    return "./old-client"


@pytest.mark.parametrize("library", ["released", "today's"])
def test_client_is_served(sofrito, serve, library):
    released = library == "released"
    client = client_with_released_library(sofrito) if released else built(sofrito, "client")
    server = serve("--backend", "sim", "--policy", "fifo", workload=SERVED)
    assert output_of(sofrito, client, server.name) == [
        "sim sim h200 fifo 4",
        "chat prefill decode status 0 job 0 timed 1",
        "quick in 384 in 40 out 40 status 0 job 1 timed 1",
    ]
    server.stop()
    assert server.rows("SELECT model, steps FROM jobs") == [("chat", 4), ("quick", 1)]
