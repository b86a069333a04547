"""Readers never write, and writers lose nothing to them, on any file system."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import pytest
from cli.running import query, started, wait_for, write
from conftest import ROOT
from support.serving import assert_serves

SMALL = ("run", "short-long", "--set", "jobs=50")

# Stands in for a file system whose locks fail, or succeed without reaching another machine.
LOCKS = """
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
int fcntl64(int file, int command, ...) {
    __builtin_va_list rest;
    __builtin_va_start(rest, command);
    struct flock *lock = __builtin_va_arg(rest, struct flock *);
    char link[64], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    readlink(link, path, sizeof path - 1);
    if ((command != F_SETLK && command != F_GETLK) || !strstr(path, "/sofrito.db"))
        return syscall(SYS_fcntl, file, command, lock);
    if (command == F_GETLK) lock->l_type = F_UNLCK;
    errno = REFUSAL;
    return errno ? -1 : 0;
}
extern __typeof(fcntl64) fcntl __attribute__((alias("fcntl64")));
"""

# Its small cache makes SQLite change the file before the transaction ends.
HALFWAY = """
import sqlite3, sys
writer = sqlite3.connect("sofrito.db", isolation_level=None)
writer.executescript('''PRAGMA cache_size = 1; BEGIN; DELETE FROM job_rows;
                        CREATE TABLE filler AS SELECT zeroblob(1000000)''')
print(flush=True)
sys.stdin.read()
writer.execute("ROLLBACK")
"""


@pytest.fixture(autouse=True)
def scratch(sofrito, tmp_path_factory, monkeypatch):
    """No test may leave a private copy behind."""
    folder = tmp_path_factory.mktemp("scratch")
    monkeypatch.setenv("TMPDIR", str(folder))
    yield folder
    assert list(folder.iterdir()) == []


def with_locks(sofrito, refusal):
    source = write(sofrito, "locks.c", LOCKS)
    command = ["cc", "-w", "-shared", "-fPIC", f"-DREFUSAL={refusal}", source, "-o", "locks.so"]
    subprocess.run(command, cwd=sofrito.folder, check=True)
    preload = {"LD_PRELOAD": str(sofrito.folder / "locks.so")}
    return {**os.environ, **preload, "ASAN_OPTIONS": "verify_asan_link_order=0"}


@contextmanager
def writer_halfway(sofrito):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HALFWAY], cwd=sofrito.folder, **pipes) as writer:
        writer.stdout.readline()
        yield writer


def files(sofrito):
    paths = sofrito.folder.glob("sofrito.db*")
    return {path.name: (path.stat().st_mtime_ns, path.read_bytes()) for path in paths}


def jobs_read_without_writing(sofrito, **options):
    """The number of jobs in each finished run, after every kind of reader has had the file."""
    before = files(sofrito)
    sofrito("merge", "merged.db", "sofrito.db", **options)
    sofrito("export", "sofrito.db", "--run", 1, "-o", "t.json", **options)
    sofrito("inspect", "sofrito.db", "--profile-model", "short", **options)
    report = json.loads(sofrito("report", "sofrito.db", "--all", "--json", **options).stdout)
    assert files(sofrito) == before
    counts = query(sofrito, "SELECT count(*) FROM jobs GROUP BY run", "merged.db")
    assert counts == [(run["jobs"],) for run in report]
    return [run["jobs"] for run in report]


def test_commit_cut_off_by_a_kill_is_left_for_the_next_writer(sofrito):
    sofrito(*SMALL)
    with writer_halfway(sofrito) as writer:
        writer.kill()
    assert set(files(sofrito)) == {"sofrito.db", "sofrito.db-journal"}
    assert jobs_read_without_writing(sofrito) == [50]
    said = sofrito("report", status=1, env={**os.environ, "TMPDIR": "absent"}).stderr
    assert "sofrito.db" in said and "set TMPDIR" in said
    sofrito(*SMALL)
    assert set(files(sofrito)) == {"sofrito.db"}
    assert query(sofrito, "SELECT count(*) FROM jobs") == [(100,)]


def test_read_only_copy_with_a_journal_is_read_and_a_writer_is_told_the_cause(sofrito):
    sofrito(*SMALL)
    with writer_halfway(sofrito) as writer:
        writer.kill()
    (sofrito.folder / "sofrito.db").chmod(0o444)
    # Root heeds a file's mode only without its capabilities.
    prefix = ["setpriv", "--bounding-set=-all"] if os.geteuid() == 0 else []
    probe = [*prefix, "test", "!", "-w", "sofrito.db"]
    if subprocess.run(probe, cwd=sofrito.folder, check=False).returncode:
        pytest.skip("cannot make a file read-only")
    options = {"cwd": sofrito.folder, "capture_output": True, "text": True}
    options["env"] = {**os.environ, "SOFRITO_LOCK_WAIT": "10ms"}
    report = subprocess.run([*prefix, sofrito.path, "report", "--json"], check=True, **options)
    assert [run["jobs"] for run in json.loads(report.stdout)] == [50]
    said = subprocess.run([*prefix, sofrito.path, *SMALL], check=False, **options).stderr
    assert "is read-only; choose another place" in said


def test_reader_that_cannot_see_a_writers_lock_leaves_its_journal(sofrito):
    sofrito(*SMALL)
    with writer_halfway(sofrito):
        assert jobs_read_without_writing(sofrito, env=with_locks(sofrito, 0)) == [50]
    assert query(sofrito, "PRAGMA integrity_check") == [("ok",)]


def test_runs_left_in_a_released_write_ahead_log_are_read_and_then_folded_in(sofrito):
    for suffix in ("", "-wal"):
        saved = ROOT / "tests" / "released" / "data" / f"killed.db{suffix}"
        shutil.copy(saved, sofrito.folder / f"sofrito.db{suffix}")
    assert jobs_read_without_writing(sofrito) == [20, 30]
    sofrito(*SMALL)
    assert set(files(sofrito)) == {"sofrito.db"}
    assert query(sofrito, "SELECT count(*) FROM jobs GROUP BY run") == [(20,), (30,), (50,)]
    assert query(sofrito, "PRAGMA journal_mode") == [("delete",)]


@pytest.mark.parametrize("refusal", ["ENOLCK", "ENOSYS"])
def test_file_system_without_locks_is_named_and_can_still_be_read(sofrito, refusal):
    sofrito(*SMALL)
    env = with_locks(sofrito, refusal)
    said = sofrito(*SMALL, status=1, env=env, timeout=20).stderr
    assert "sofrito.db: its file system does not support locks" in said
    assert jobs_read_without_writing(sofrito, env=env) == [50]


def test_killed_sweep_keeps_every_run_that_a_reader_saw(sofrito):
    sweep = ("sweep", "short-long", "--set", "jobs=20", "--seeds", "5000", "--workers", "1")
    elsewhere = with_locks(sofrito, 0)
    sofrito(*SMALL)
    with started(sofrito, *sweep, start_new_session=True) as process:
        wait_for(lambda: len(query(sofrito, "SELECT id FROM runs")) > 3)
        for _ in range(3):
            sofrito("report", "--run", 1, env=elsewhere)
        seen = query(sofrito, "SELECT id FROM runs")
        os.killpg(process.pid, signal.SIGKILL)
    assert len(sofrito.json("report", "--all")) >= len(seen)
    assert query(sofrito, "PRAGMA integrity_check") == [("ok",)]


def test_server_goes_on_while_a_reader_holds_the_file(sofrito, serve):
    server = serve("--backend", "sim", env={**os.environ, "SOFRITO_LOCK_WAIT": "50ms"})
    with closing(sqlite3.connect(server.database, isolation_level=None)) as reader:
        reader.executescript("BEGIN; SELECT * FROM runs")
        for _ in range(4):
            assert_serves(server)
            time.sleep(0.2)
    assert server.stop()["jobs"] == 4


def test_export_that_waits_for_its_pipe_holds_no_lock(sofrito):
    sofrito("run", "short-long", "--set", "jobs=2000")
    os.mkfifo(sofrito.folder / "pipe")
    with started(sofrito, "export", "-o", "pipe"), open(sofrito.folder / "pipe") as pipe:
        assert pipe.read(1) == "{"
        sofrito(*SMALL, env={**os.environ, "SOFRITO_LOCK_WAIT": "1s"})


def test_any_name_is_a_path_and_never_a_uri(sofrito):
    for name in (":memory:", "file:é 100%41?mode=ro#.db"):
        sofrito(*SMALL, "--db", name)
        assert (sofrito.folder / name).is_file()
        assert "1 copied" in sofrito("merge", f"to-{name}", name).stdout
