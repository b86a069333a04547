"""A database of format 1 can be read, added to, merged, and paired with new runs."""

import gzip
import json
import resource
import sqlite3
from contextlib import closing

import pytest
from cli.running import column, query
from kept import DATA, copy_kept_files

AGAIN = ("run", "workload.ini", "--device", "ideal", "--policy", "srpt", "--log", "kernels")

# A policy whose default has changed pairs with its old runs when it is given the old value.
RELEASED_SPECS = {"priority": "priority:beside=4"}


@pytest.fixture(autouse=True)
def kept_files(sofrito):
    copy_kept_files(sofrito)


def assert_holds(new, old):
    """Objects may have gained keys."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_holds(new[key], value)
    elif isinstance(old, list):
        for pair in zip(new, old, strict=True):
            assert_holds(*pair)
    else:
        assert new == old


def released_views(sofrito, database):
    """The rows of the released runs, in the columns that each view had."""
    old = DATA / "runs.db"
    rows = {}
    for view in column(sofrito, "SELECT name FROM sqlite_master WHERE type = 'view'", old):
        columns = column(sofrito, f"SELECT name FROM pragma_table_info('{view}')", old)
        run = "run" if "run" in columns else "id"
        sql = f"SELECT {', '.join(columns)} FROM {view} WHERE {run} <= 2"
        rows[view] = query(sofrito, sql, database)
    return rows


def schema(sofrito, database):
    rows = query(sofrito, "SELECT name, coalesce(sql, '') FROM sqlite_master", database)
    return {name: sql.split() for name, sql in rows}


def test_it_is_reported_and_exported_as_before_and_left_as_it_is(sofrito):
    report = sofrito.json("report", "runs.db", "--all")
    assert_holds(report, json.loads((DATA / "report.json").read_text()))
    sofrito("export", "runs.db", "--run", 1, "-o", "t.json")
    with gzip.open(DATA / "export.json.gz") as old:
        assert_holds(json.loads((sofrito.folder / "t.json").read_text()), json.load(old))
    sofrito("import", "runs.db", "--profile-model", "long", "-o", "long.csv")
    assert (sofrito.folder / "runs.db").read_bytes() == (DATA / "runs.db").read_bytes()


def test_a_new_run_upgrades_it_and_changes_no_old_row(sofrito):
    assert sofrito.json(*AGAIN, "--db", "runs.db")["run"] == 3
    assert released_views(sofrito, "runs.db") == released_views(sofrito, DATA / "runs.db")
    sql = "SELECT run, count(batch), count(sm_ns) FROM jobs GROUP BY run"
    assert query(sofrito, sql, "runs.db") == [(1, 0, 0), (2, 0, 0), (3, 20, 20)]
    sofrito(*AGAIN, "--db", "new.db")
    assert schema(sofrito, "runs.db") == schema(sofrito, "new.db")


def test_an_upgrade_that_fails_leaves_it_as_it_was(sofrito):
    old = (DATA / "runs.db").read_bytes()

    def forbid_growth():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(old), len(old)))

    said = sofrito(*AGAIN, "--db", "runs.db", status=1, preexec_fn=forbid_growth).stderr
    assert "disk is full" in said
    assert (sofrito.folder / "runs.db").read_bytes() == old


def test_an_upgrade_keeps_the_users_own_views(sofrito):
    query(sofrito, "CREATE VIEW notes AS SELECT count(*) FROM jobs", "runs.db")
    sofrito(*AGAIN, "--db", "runs.db")
    assert query(sofrito, "SELECT * FROM notes", "runs.db") == [(60,)]


def test_it_is_merged_whole_and_only_once(sofrito):
    assert "2 copied" in sofrito("merge", "all.db", "runs.db").stdout
    assert (sofrito.folder / "runs.db").read_bytes() == (DATA / "runs.db").read_bytes()
    assert released_views(sofrito, "all.db") == released_views(sofrito, "runs.db")
    sofrito(*AGAIN, "--db", "all.db")
    assert "1 copied, 2 already there" in sofrito("merge", "runs.db", "all.db").stdout
    assert query(sofrito, "SELECT run, count(*) FROM batches", "runs.db") == [(3, 20)]


def test_its_run_is_paired_with_a_new_one(sofrito):
    # `compare` wants a live run, and the released one can play that part.
    with closing(sqlite3.connect(sofrito.folder / "runs.db")) as database, database:
        database.execute("UPDATE run_rows SET backend = 'gpu', execution = 'real' WHERE id = 1")
    sofrito(*AGAIN, "--db", "new.db")
    [pair] = sofrito.json("compare", "runs.db", "new.db")["pairs"]
    assert (pair["policy"], pair["mean_us"]["error_percent"]) == ("srpt", 0)


def test_the_same_arguments_give_the_released_pairing(sofrito):
    pairings = json.loads((DATA / "pairings.json").read_text())
    for arguments in pairings:
        sofrito("run", *(RELEASED_SPECS.get(word, word) for word in arguments.split()))
    found = column(sofrito, "SELECT pairing FROM runs ORDER BY id")
    assert dict(zip(pairings, found, strict=True)) == pairings
