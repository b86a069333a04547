"""Each fault gives a clear message, and loses no finished run."""

import json
import os
import resource
import signal
import sqlite3
import subprocess
import time
from contextlib import ExitStack, closing

import pytest
from running import query, started, wait_for

SMALL = ("run", "short-long", "--set", "jobs=50")
ENDLESS = ("run", "short-long", "--set", "jobs=1000000")
READERS = (
    ("report", "sofrito.db"),
    ("compare", "sofrito.db"),
    ("plot", "cdf", "sofrito.db", "-o", "p.svg"),
    ("export", "sofrito.db", "-o", "t.json"),
    ("merge", "other.db", "sofrito.db"),
)


@pytest.fixture
def database(sofrito):
    """Holds one finished run."""
    sofrito(*SMALL)
    return sofrito.folder / "sofrito.db"


def assert_first_run_is_whole(sofrito, partial):
    assert [run["jobs"] for run in sofrito.json("report", "sofrito.db", "--all")] == [50]
    assert query(sofrito, "PRAGMA integrity_check") == [("ok",)]
    assert query(sofrito, "SELECT run, count(*) FROM jobs GROUP BY run") == [(1, 50)]
    assert query(sofrito, "SELECT id FROM partial_runs") == [(2,)] * partial


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_run_ended_by_a_signal_is_partial(sofrito, database, ending):
    with started(sofrito, *ENDLESS) as process:
        wait_for(lambda: query(sofrito, "SELECT 1 FROM job_rows WHERE run = 2 LIMIT 1"))
        assert sofrito.json("report", "sofrito.db", "--partial")[0]["partial"]
        process.send_signal(ending)
        process.wait(60)
    assert_first_run_is_whole(sofrito, partial=True)
    assert "--partial" in sofrito("report", "sofrito.db", "--run", 2, status=2).stderr
    [run] = sofrito.json("report", "sofrito.db", "--partial")
    assert run["run"] == 2 and run["done"] > 0
    assert sofrito.json(*SMALL)["run"] == 3


def test_kills_in_the_middle_of_writes_lose_no_finished_run(sofrito, database):
    for delay_s in (0.003, 0.006, 0.01, 0.02, 0.05, 0.1, 0.2):
        with started(
            sofrito, "run", "short-long", "--set", "jobs=100", "--log", "blocks"
        ) as process:
            time.sleep(delay_s)
            process.kill()
        assert sofrito.json("report", "sofrito.db", "--run", 1)[0]["jobs"] == 50
    assert query(sofrito, "PRAGMA integrity_check") == [("ok",)]
    counts = query(sofrito, "SELECT (SELECT count(*) FROM jobs WHERE run = id) FROM runs")
    assert set(counts[1:]) <= {(100,)}


def test_runs_that_start_together_on_a_new_database_all_finish(sofrito):
    run = ("run", "short-long", "--set", "jobs=500")
    with ExitStack() as stack:
        for process in [stack.enter_context(started(sofrito, *run)) for _ in range(6)]:
            _, said = process.communicate(timeout=120)
            assert process.returncode == 0, said
    runs = sofrito.json("report", "sofrito.db", "--all")
    assert [run["jobs"] for run in runs] == [500] * 6
    assert sorted(run["experiment"] for run in runs) == list("123456")


def test_file_size_limit_leaves_the_run_partial(sofrito, database):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    assert "disk is full" in sofrito(*ENDLESS, status=1, preexec_fn=limit).stderr
    assert_first_run_is_whole(sofrito, partial=True)


def on_small_disk(sofrito, script):
    """Runs a script in a private file system of 1 MB that holds a copy of the database."""
    (sofrito.folder / "disk").mkdir()
    mount = "mount -t tmpfs -o size=1m none disk && cp sofrito.db disk && cd disk || exit 77\n"
    try:
        usable = subprocess.run(["unshare", "-rm", "true"], check=False).returncode == 0
    except FileNotFoundError:
        usable = False
    if not usable:
        pytest.skip("cannot make a mount namespace")
    command = ["unshare", "-rm", "sh", "-c", mount + script, sofrito.path]
    done = subprocess.run(command, cwd=sofrito.folder, capture_output=True, text=True, check=False)
    if done.returncode == 77:
        pytest.skip("cannot mount a file system")
    assert done.returncode == 0, done.stderr
    return done


def test_full_disk_leaves_the_run_partial_and_the_rest_readable(sofrito, database):
    done = on_small_disk(
        sofrito,
        f"""
        "$0" {" ".join(ENDLESS)}; [ $? = 1 ] || exit 1
        cat /dev/zero > filler
        "$0" export sofrito.db -o t.json; [ $? = 1 ] && [ ! -e t.json ] || exit 1
        "$0" report sofrito.db --json && cp sofrito.db* ..
        """,
    )
    assert "sofrito.db: the disk is full" in done.stderr
    assert "cannot write t.json: No space left" in done.stderr
    assert [run["jobs"] for run in json.loads(done.stdout)] == [50]
    assert_first_run_is_whole(sofrito, partial=True)


def test_read_only_folder_can_be_read_but_not_written(sofrito, database):
    done = on_small_disk(
        sofrito,
        f"""
        mount --bind . . && cd "$PWD" && mount -o remount,bind,ro . || exit 77
        "$0" {" ".join(SMALL)}; [ $? = 1 ] || exit 1
        "$0" {" ".join(SMALL)} --db new.db; [ $? = 1 ] || exit 1
        "$0" merge ../merged.db sofrito.db >&2 && "$0" report sofrito.db --json
        """,
    )
    assert "sofrito.db: the file or its folder is read-only" in done.stderr
    assert "new.db: its folder is read-only" in done.stderr
    assert json.loads(done.stdout) == sofrito.json("report", "merged.db")


def test_locked_database_is_waited_for_and_then_named(sofrito, database):
    with closing(sqlite3.connect(database, isolation_level=None)) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        impatient = {**os.environ, "SOFRITO_LOCK_WAIT": "100ms"}
        said = sofrito(*SMALL, status=1, env=impatient).stderr
        assert "sofrito.db: locked by another process" in said
        with started(sofrito, "report", "sofrito.db") as patient:
            time.sleep(0.3)
            holder.execute("ROLLBACK")
            _, said = patient.communicate(timeout=60)
    assert patient.returncode == 0, said
    assert_first_run_is_whole(sofrito, partial=False)


def make_newer(sofrito, database):
    query(sofrito, "PRAGMA user_version = 99")


def make_foreign(sofrito, database):
    database.unlink()
    query(sofrito, "CREATE TABLE runs(id)")


def make_text(sofrito, database):
    database.write_text("my notes\n" * 100)


def cut_short(sofrito, database):
    os.truncate(database, database.stat().st_size // 2)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (make_newer, "format 99, which is newer"),
        (make_foreign, "another program's"),
        (make_text, "not a run database"),
        (cut_short, "corrupt"),
    ],
)
def test_unusable_file_is_refused_and_left_as_it_is(sofrito, database, damage, cause):
    sofrito("merge", "good.db", "sofrito.db")
    damage(sofrito, database)
    before = database.read_bytes()
    for command in (SMALL, ("merge", "sofrito.db", "good.db"), *READERS):
        said = sofrito(*command, status=2).stderr
        assert "sofrito.db" in said and cause in said
    assert database.read_bytes() == before
    assert not (sofrito.folder / "other.db").exists()


def test_damaged_page_is_reported_when_it_is_read(sofrito, database):
    [(page,)] = query(sofrito, "SELECT rootpage FROM sqlite_master WHERE name = 'job_rows'")
    [(size,)] = query(sofrito, "PRAGMA page_size")
    with database.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)
    for command in (READERS[0], *READERS[2:]):
        assert "corrupt" in sofrito(*command, status=2).stderr


def test_without_gnuplot_the_script_and_the_page_are_still_written(sofrito, database):
    bare = {**os.environ, "PATH": str(sofrito.folder)}
    image = sofrito.folder / "p.svg"
    image.write_text("old")
    said = sofrito("plot", "cdf", database, "-o", image, "--keep", status=1, env=bare).stderr
    assert "install" in said and "gnuplot" in said
    assert image.read_text() == "old" and "plot" in (sofrito.folder / "p.gp").read_text()
    assert "gnuplot" in sofrito("report", database, "--html", "r.html", env=bare).stderr
    assert "<table>" in (sofrito.folder / "r.html").read_text()


def test_output_never_replaces_a_database(sofrito, database):
    for command in (("export", database, "-o"), ("report", database, "--html")):
        assert "would be lost" in sofrito(*command, database, status=2).stderr
    assert_first_run_is_whole(sofrito, partial=False)
