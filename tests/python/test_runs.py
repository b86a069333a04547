"""sofrito.run, sweep and report."""

import csv
import re
import subprocess
import sys

import pytest
from conftest import ROOT

from sofrito import Error, report, run, sweep

STEADY = "[workload]\narrivals = uniform\nrate = 10\njobs = 5\n[model models]\nblock_time = 2ms\n"


@pytest.fixture(autouse=True)
def in_scratch_folder(sofrito, monkeypatch):
    monkeypatch.chdir(sofrito.folder)


def test_a_run_gives_its_latencies_and_its_verdict_though_that_is_a_fail(tmp_path):
    (tmp_path / "-steady.ini").write_text(STEADY)
    (record,) = run("-steady.ini", "fifo", keys={"device": "ideal", "jobs": 50.0}, slo="mean<1ms")
    assert (record["policy"], record["done"], record["verdict"]) == ("fifo", 50, "fail")
    assert record["mean_us"] == record["models.p99_us"] == record["mean<1ms.value_us"] == 2000


def test_a_sweep_gives_a_flat_record_for_each_run_with_the_columns_of_the_csv(sofrito):
    vary = {"rate": [100, 200], "grain": "1ms", "jobs": range(30, 31), "slots": "2..2"}
    records = sweep("short-long", policies=["fifo", "srpt"], vary=vary, seeds=2)
    assert len({(x["policy"], x["rate"], x["seed"]) for x in records}) == len(records) == 8
    assert all(isinstance(x, int | float | str | None) for x in records[0].values())
    assert report() == records

    compared = report(baseline="fifo")
    rows = csv.DictReader(sofrito("report", "--csv", "--baseline=fifo").stdout.splitlines())
    for row, record in zip(rows, compared, strict=True):
        for column, text in row.items():
            value = record.get(column)
            if text and not isinstance(value, bool):
                assert value == (text if isinstance(value, str) else float(text)), column
    assert len(report(where={"policy": "srpt", "seed": [1, 2], "rate": 100})) == 2


def test_errors_are_raised_and_warnings_passed_on():
    with pytest.raises(Error, match='did you mean "rate"'):
        run("light", keys={"rat": 1})
    with pytest.raises(Error, match="absent.db"):
        report("absent.db")
    with pytest.warns(RuntimeWarning, match="batch_delay is unused"):
        run("short-long", keys={"jobs": 5, "short.batch_delay": "1ms"})


def test_the_example_that_tunes_a_policy_runs(python_m):
    pytest.importorskip("optuna")
    example = ROOT / "docs" / "examples" / "tune.py"
    printed = subprocess.check_output([sys.executable, example, "2"], text=True, timeout=300)
    assert re.fullmatch(r"srpt: .* \d+ us\nsrpt:threshold=\d+,grain=\S+: .* \d+ us\n", printed)
    assert len(report("tuning.db", all=True)) == 8
