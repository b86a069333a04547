"""sofrito sweep"""

import itertools
import json
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest
from running import PAIR, column, jobs_by_identity, policy, query, rows, started, wait_for, write

GRID = ("--policy=fifo", "--policy=srpt", "--vary=rate=1000..3000:1000", "--seeds=2")

# Holds up a run with a model of priority 2, for as long as the file `hold` is there.
HOLD = """
    while (sf_model_of(job)->priority == 2 && access("hold", F_OK) == 0) {
        fclose(fopen("held", "w"));
        usleep(1000);
    }
"""


@pytest.fixture
def pair(sofrito):
    return write(sofrito, "pair.ini", PAIR)


@pytest.fixture
def held(sofrito, pair):
    """The arguments of a sweep of three runs, whose second is held up."""
    write(sofrito, "hold", "")
    return ("sweep", pair, "--policy", policy(sofrito, "held", HOLD), "--vary=long.priority=1..3")


def files(sofrito, pattern):
    return list(sofrito.folder.glob(pattern))


def test_runs_are_the_cross_product_in_order(sofrito, pair):
    reports = sofrito.json("sweep", pair, *GRID)
    found = [(report["policy"], report["rate"], report["seed"]) for report in reports]
    assert found == list(itertools.product(["fifo", "srpt"], [1000, 2000, 3000], [1, 2]))
    assert [report["run"] for report in reports] == list(range(1, 13))
    assert query(sofrito, "SELECT DISTINCT experiment, log FROM runs") == [("1", "jobs")]
    assert files(sofrito, "*.parts-*") == []


def test_all_policies_see_the_same_arrivals(sofrito, pair):
    sofrito("sweep", pair, *GRID)
    sql = """SELECT rate, seed, job, model, arrival_ns FROM jobs JOIN runs ON run = id
             WHERE policy = '{}' ORDER BY 1, 2, 3"""
    assert query(sofrito, sql.format("fifo")) == query(sofrito, sql.format("srpt"))


def test_a_sweeps_run_equals_the_same_run_made_alone(sofrito, pair):
    sofrito("sweep", pair, "--vary=rate=500,2500", "--seeds=2", "--log=slices")
    sofrito("run", pair, "--set=rate=2500", "--set=seed=2", "--db=alone.db")
    for table in ("jobs", "slices"):
        swept = query(sofrito, f"SELECT * FROM {table} WHERE run = 4")
        alone = query(sofrito, f"SELECT * FROM {table}", "alone.db")
        assert [row[1:] for row in swept] == [row[1:] for row in alone]


def test_each_run_gets_the_verdict_that_it_would_get_alone(sofrito, pair):
    flags = ("--policy=fifo", "--slo=mean<3ms", "--slo=short.p50<1s", "--json")
    done = sofrito(
        "sweep", pair, *flags, "--vary=device=ideal,h200", "--vary=rate=99,9e3", status=3
    )
    runs = json.loads(done.stdout)
    assert [run["verdict"] for run in runs] == ["pass", "fail"] * 2
    for run, status in zip(runs, (0, 3, 0, 3), strict=True):
        keys = (f"--set={key}={value}" for key, value in run["varied"].items())
        alone = json.loads(sofrito("run", pair, *flags, *keys, status=status).stdout)
        assert alone["objectives"] == run["objectives"]


def test_a_row_shows_the_worst_verdict_of_its_seeds(sofrito, pair):
    sweep = ("sweep", pair, "--device=ideal", "--seeds=3")
    _, middle, most = sorted(run["latency_us"]["max"] for run in sofrito.json(*sweep))
    done = sofrito(*sweep, f"--slo=max<{(middle + most) / 2:.0f}us", "--slo=p99<1s", status=3)
    assert "(3 there already)" in done.stderr and "p99<1s needs 1000" in done.stdout
    assert done.stdout.splitlines()[1].endswith("fail in 1 of 3  inconclusive")
    assert "3 of 3 runs pass" in sofrito(*sweep, "--slo=max<1s").stdout


def test_an_objective_that_cannot_be_judged_is_refused_before_any_run(sofrito, pair):
    sweep = ("sweep", pair, "--slo=long.p99<1s")
    assert 'no model "long"' in sofrito(*sweep, "--vary=long.share=1,0", status=2).stderr
    assert "sofrito report --slo" in sofrito(*sweep, "--slurm=", status=2).stderr
    assert not files(sofrito, "*.db")


def test_ids_and_rows_do_not_depend_on_the_workers(sofrito, pair):
    counting = policy(sofrito, "counting", "static int64_t calls; if (++calls % 7) return -calls;")
    grid = ("--policy=srpt", "--policy", counting, "--vary=jobs=2000,20,21", "--seeds=2")
    for workers in (1, 5):
        sofrito("sweep", pair, *grid, "--workers", workers, "--db", f"{workers}.db")
    assert rows(sofrito, "1.db") == rows(sofrito, "5.db")


def test_an_option_goes_to_the_policies_that_have_it(sofrito, pair):
    reports = sofrito.json(
        "sweep", pair, "--policy=fifo", "--policy=srpt", "--vary=threshold=0,inf"
    )
    assert [(report["policy"], report["varied"]) for report in reports] == [
        ("fifo", {}),
        ("srpt", {"threshold": "0"}),
        ("srpt", {"threshold": "inf"}),
    ]


def test_the_device_and_the_connections_can_be_varied(sofrito, pair):
    sofrito("sweep", pair, "--vary=device=h200,ideal", "--vary=connections=1..32:log3")
    sql = "SELECT device, value FROM runs JOIN options ON run = id WHERE key = 'connections'"
    assert query(sofrito, sql) == list(itertools.product(["h200", "ideal"], ["1", "6", "32"]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--vary=rat=1,2"], 'did you mean "rate"'),
        (["--policy=fifo", "--policy=kbk", "--vary=threshold=1,2"], "these policies"),
        (["--vary=rate=100,fast"], "fast"),
        (["--vary=rate=5..1:1"], "--vary rate: 5..1:1"),
        (["--vary=long.threads=1024,2048"], "allows 1024"),
        (["--policy=fifo", "--policy=srtp"], "srtp"),
        (["--vary=seed=1..3", "--seeds=2"], "not both"),
        (["--vary=rate=1..9999", "--vary=jobs=1..9999"], "the most is"),
        (["--vary=slots=1,2", "--vary=policy.slots=3"], "are one key"),
        (["--workers=0"], "the least is 1"),
        (["--shard=0/2"], "the least is 1"),
        (["--shard=3/2"], "the most is 2"),
        (["--shard=2"], "I/N"),
    ],
)
def test_a_bad_key_or_value_is_refused_before_any_run(sofrito, pair, arguments, message):
    assert message in sofrito("sweep", pair, *arguments, status=2).stderr
    assert files(sofrito, "sofrito.db*") == []


def test_varying_the_policy_points_to_its_flag(sofrito, pair):
    assert "write --policy" in sofrito("sweep", pair, "--vary=policy=fifo,srpt", status=2).stderr


def test_a_crashing_policy_is_reported_and_stops_nothing_else(sofrito, pair):
    crashing = policy(sofrito, "crashing", "if (job->arrival_ns > 150000000) raise(SIGKILL);")
    done = sofrito(
        "sweep", pair, "--policy", crashing, "--policy=fifo", "--vary=rate=1000,2000", status=1
    )
    assert (
        f"failed: {crashing} rate=1000: seed 1: its process was killed by signal 9" in done.stderr
    )
    assert "3 of 4 runs finished, 1 failed" in done.stderr
    assert "fifo" in done.stdout
    finished = query(sofrito, "SELECT policy, rate FROM runs")
    assert finished == [(crashing, 2000), ("fifo", 1000), ("fifo", 2000)]
    assert "signal 9" in column(sofrito, "SELECT failure FROM partial_runs")[0]


def test_a_policy_in_an_endless_loop_fails_its_run_and_no_other(sofrito, pair, monkeypatch):
    monkeypatch.setenv("SOFRITO_HOOK_LIMIT", "300ms")
    looping = policy(sofrito, "looping", "for (volatile int on = job->id == 9; on;) {}")
    done = sofrito("sweep", pair, "--policy", looping, "--policy=fifo", status=1, timeout=60)
    assert "did not return within 300 ms" in done.stderr
    assert column(sofrito, "SELECT policy FROM runs") == ["fifo"]


def test_a_repeated_sweep_runs_nothing_and_is_whole(sofrito, pair):
    first = sofrito("sweep", pair, *GRID)
    before = rows(sofrito)
    sofrito("run", pair, "--db=sofrito.db")
    again = sofrito("sweep", pair, *GRID)
    assert again.stdout == first.stdout
    assert "(12 there already)" in again.stderr
    assert query(sofrito, "SELECT * FROM runs WHERE experiment = '1'") == before[0]
    assert len(sofrito.json("report", "sofrito.db")) == 12


def test_a_widened_sweep_runs_only_what_is_new(sofrito, pair):
    sofrito("sweep", pair, "--vary=rate=100,300")
    assert [run["run"] for run in sofrito.json("sweep", pair, "--vary=rate=100..300:100")] == [
        1,
        3,
        2,
    ]
    assert len(sofrito.json("report", "sofrito.db")) == 3


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("mix.ini", "jobs = 20", "jobs = 21"),
        ("profile.csv", ",256,", ",128,"),
        ("device.ini", "132", "131"),
        ("mine.c", "(void)state;", "(void)state; /* changed */"),
    ],
)
def test_a_changed_input_is_never_taken_for_the_old_one(sofrito, name, old, new):
    shipped = sofrito.path.parent / "share" / "sofrito"
    shutil.copy(shipped / "devices" / "h200.ini", sofrito.folder / "device.ini")
    shutil.copy(shipped / "profiles" / "resnet18.csv", sofrito.folder / "profile.csv")
    write(
        sofrito, "mix.ini", "[workload]\nrate = 100\njobs = 20\n[model m]\nprofile = profile.csv\n"
    )
    command = ("sweep", "mix.ini", "--device=device.ini", "--policy", policy(sofrito, "mine", ""))
    sofrito(*command)
    write(sofrito, name, (sofrito.folder / name).read_text().replace(old, new))
    assert [(run["run"], run["experiment"]) for run in sofrito.json(*command)] == [(2, "2")]


def test_another_build_repeats_the_runs(sofrito, pair, monkeypatch):
    sofrito("sweep", pair)
    notes = subprocess.check_output(["readelf", "--notes", sofrito.path], text=True)
    build_id = bytes.fromhex(notes.split("Build ID:")[1].split()[0])
    program = sofrito.path.read_bytes()
    monkeypatch.setenv("SOFRITO_DATA", str(sofrito.path.parent / "share" / "sofrito"))
    for name, new_id, run in (("moved", build_id, 1), ("rebuilt", build_id[::-1], 2)):
        copy = sofrito.folder / name
        copy.write_bytes(program.replace(build_id, new_id))
        copy.chmod(0o755)
        sofrito.launcher = (copy,)
        assert sofrito.json("sweep", pair)[0]["run"] == run


def test_after_kill_9_a_sweep_resumes_and_ends_with_the_same_rows(sofrito, held):
    with started(sofrito, *held, "--workers=2") as process:
        wait_for((sofrito.folder / "held").exists)
        wait_for(lambda: column(sofrito, "SELECT count(*) FROM runs") == [1])
        process.kill()
        process.communicate()  # returns once the workers have gone too
    (sofrito.folder / "hold").unlink()
    assert "(1 there already)" in sofrito(*held).stderr
    sofrito(*held, "--db=whole.db")
    assert rows(sofrito) == rows(sofrito, "whole.db")
    assert files(sofrito, "*.parts-*") == []


def test_ctrl_c_stops_even_a_stuck_run_and_keeps_the_finished(sofrito, held):
    with started(sofrito, *held, "--workers=1") as process:
        wait_for((sofrito.folder / "held").exists)
        process.send_signal(signal.SIGINT)
        errors = process.communicate()[1]
    assert process.returncode == 1
    assert "1 of 3 runs finished; the same command resumes it" in errors
    assert column(sofrito, "SELECT id FROM partial_runs") == [2]
    (sofrito.folder / "hold").unlink()
    assert [run["run"] for run in sofrito.json(*held)] == [1, 3, 4]


def test_the_same_sweep_cannot_run_twice_at_once(sofrito, held):
    with started(sofrito, *held):
        wait_for((sofrito.folder / "held").exists)
        assert "another process is making the same runs" in sofrito(*held, status=1).stderr


def test_merged_shards_equal_the_whole_sweep(sofrito, pair):
    sofrito("sweep", pair, *GRID, "--db=whole.db")
    shards = [f"{index}.db" for index in range(1, 6)]
    counts = [
        len(sofrito.json("sweep", pair, *GRID, f"--shard={index}/5", "--db", database))
        for index, database in enumerate(shards, 1)
    ]
    assert counts == [3, 3, 2, 2, 2]
    for _ in range(2):
        sofrito("merge", "merged.db", *shards)
        assert jobs_by_identity(sofrito, "merged.db") == jobs_by_identity(sofrito, "whole.db")
    assert len(sofrito.json("report", "merged.db")) == 12


def test_shards_that_were_numbered_differently_merge_into_one_experiment(sofrito, pair):
    sofrito("run", pair, "--db=2.db", "--experiment=7")
    for index in (1, 2):
        sofrito("sweep", pair, *GRID, f"--shard={index}/2", f"--db={index}.db")
    for _ in range(2):
        sofrito("merge", "merged.db", "1.db", "2.db")
        assert len(sofrito.json("report", "merged.db", "--experiment=1")) == 12
    assert len(sofrito.json("report", "merged.db", "--all")) == 13


def test_a_shard_with_no_runs_can_be_merged(sofrito, pair):
    assert sofrito.json("sweep", pair, "--shard=2/2", "--db=2.db") == []
    sofrito("merge", "merged.db", "2.db")


def test_runs_that_a_locked_database_cannot_take_are_kept_for_the_next_try(
    sofrito, held, monkeypatch
):
    monkeypatch.setenv("SOFRITO_LOCK_WAIT", "500ms")
    with started(sofrito, *held, "--workers=1") as process:
        wait_for(lambda: files(sofrito, "held") and column(sofrito, "SELECT id FROM runs"))
        with closing(sqlite3.connect(sofrito.folder / "sofrito.db")) as other:
            other.execute("BEGIN IMMEDIATE")
            (sofrito.folder / "hold").unlink()
            errors = process.communicate()[1]
    assert process.returncode == 1
    assert "1 of 3 runs finished; the same command resumes it" in errors
    write(sofrito, "hold", "")  # so that the second run cannot be made again
    assert [run["run"] for run in json.loads(sofrito(*held, "--json", timeout=60).stdout)] == [
        1,
        2,
        3,
    ]
    assert files(sofrito, "*.parts-*") == []


def test_the_policy_prefix_settles_a_clash_with_the_workloads_keys(sofrito, pair):
    source = """
        #include <sofrito/policy.h>
        typedef struct own { double rate; } own;
        static const sf_option options[] = {SF_OPTION(own, rate, "rate", REAL, "1", "any"), {0}};
        SF_POLICY(clash, .summary = "has a rate", .options = options, .state_bytes = sizeof(own))
    """
    policies = ("--policy=fifo", "--policy=./" + write(sofrito, "clash.c", source))
    sofrito("sweep", pair, *policies, "--set=rate=700", "--vary=policy.rate=2,3")
    sql = "SELECT rate, value FROM runs LEFT JOIN options ON run = id AND key = 'policy.rate'"
    assert query(sofrito, sql) == [(700, None), (700, "2"), (700, "3")]
