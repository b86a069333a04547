"""What report adds to the runs' own figures: ratios, verdicts, units, batches and warnings."""

import csv
import io
import math
import statistics

import pytest
from test_results import sql

SWEEP = ("sweep", "short-long", "--set=jobs=200", "--policy=fifo")
T_2 = 4.302652730  # Student's t at 97.5%, with two degrees of freedom


def csv_rows(sofrito, *flags, **options):
    return list(csv.DictReader(io.StringIO(sofrito("report", "--csv", *flags, **options).stdout)))


def test_a_ratio_is_the_geometric_mean_over_runs_of_the_same_jobs(sofrito):
    sofrito(*SWEEP, "--policy=srpt", "--vary=rate=1000,3000", "--seeds=3")
    runs = sofrito.json("report", "--baseline", "fifo")
    by_key = {(run["policy"], run["rate"], run["seed"]): run for run in runs}
    pairs = [(by_key["srpt", 3000, seed], by_key["fifo", 3000, seed]) for seed in (1, 2, 3)]
    assert all(own["baseline_run"] == base["run"] for own, base in pairs)
    for part in (lambda run: run["models"]["long"], lambda run: run):
        for figure in ("p99", "mean"):
            logs = [
                math.log(part(own)["latency_us"][figure] / part(base)["latency_us"][figure])
                for own, base in pairs
            ]
            mean, margin = statistics.mean(logs), T_2 * statistics.stdev(logs) / math.sqrt(3)
            ratio, low, high = map(math.exp, (mean, mean - margin, mean + margin))
            given = part(pairs[0][0])["over_baseline"][figure]
            assert given == pytest.approx({"ratio": ratio, "low": low, "high": high})
    assert pairs[0][1]["over_baseline"]["mean"] == {"ratio": 1, "low": 1, "high": 1}
    assert f" {ratio:.2f} ({low:.2f}-{high:.2f}) " in sofrito("report", "--baseline=fifo").stdout
    assert float(csv_rows(sofrito, "--baseline=fifo")[-1]["mean_ratio_low"]) == pytest.approx(low)


@pytest.mark.parametrize("change", ["seed=2", "rate=999", "short.share=0.5", "long.kernels=3"])
def test_runs_of_other_jobs_have_no_ratio(sofrito, change):
    sofrito("run", "short-long", "--set=jobs=20", "--policy=fifo")
    sofrito("run", "short-long", "--set=jobs=20", "--policy=srpt", "--set", change)
    run = sofrito.json("report", "--all", "--baseline=fifo")[1]
    assert run["over_baseline"]["mean"]["ratio"] is None
    assert "1 of 2 runs have no ratio" in sofrito("report", "--all", "--baseline=fifo").stderr


def test_a_baseline_must_name_one_policy(sofrito):
    sofrito(*SWEEP, "--policy=srpt", "--policy=sjf:slots=2", "--policy=sjf:slots=3")
    sofrito(*SWEEP, "--policy=srpt", "--vary=threshold=1,9")

    def refusal(*flags):
        return sofrito("report", *flags, status=2).stderr

    assert "they have fifo, srpt" in refusal("--baseline=edf")
    assert "could be sjf:slots=2 or sjf:slots=3" in refusal("--experiment=1", "--baseline=sjf")
    assert "as in srpt:threshold=1" in refusal("--baseline=srpt")
    runs = sofrito.json("report", "--baseline=srpt:threshold=9")
    [chosen] = [run["run"] for run in runs if run["varied"].get("threshold") == "9"]
    assert {run["baseline_run"] for run in runs} == {chosen}


def test_report_judges_stored_runs(sofrito):
    sofrito(*SWEEP, "--vary=rate=100,9000")
    assert "1 of 2 runs pass" in sofrito("report", "--slo=mean<2ms", status=3).stdout
    rows = csv_rows(sofrito, "--slo=mean<2ms", status=3)
    assert [row["verdict"] for row in rows] == ["pass", "fail"]
    assert sofrito.json("report", "--run=1", "--slo=mean<2ms")[0]["verdict"] == "pass"
    assert 'did you mean "short"' in sofrito("report", "--slo=shrt.mean<2ms", status=2).stderr


@pytest.mark.parametrize(
    ("latency_ns", "unit", "shown"),
    [(45_600, "µs", "45.6"), (4_560_000, "ms", "4.56"), (456_000_000_000, "s", "456")],
)
def test_tables_choose_a_unit_and_files_do_not(sofrito, latency_ns, unit, shown):
    sofrito(*SWEEP, "--policy=srpt")
    sql(sofrito.folder / "sofrito.db", "UPDATE job_rows SET latency_ns = ?", latency_ns)
    for flags in ((), ("--run=1",)):
        table = sofrito("report", *flags).stdout
        assert f"p99 {unit}" in table and f" {shown} " in table
    assert sofrito.json("report")[0]["latency_us"]["p99"] == latency_ns / 1000
    assert float(csv_rows(sofrito)[0]["p99_us"]) == latency_ns / 1000


def test_no_csv_field_is_a_formula(sofrito):
    sofrito(*SWEEP, "--vary=short.priority=-1", "--experiment=@SUM(1)")
    for name in ('=HYPERLINK("a","b")', "+a", "-a", "@a", " =a", "\t=a"):
        sql(sofrito.folder / "sofrito.db", "UPDATE model_rows SET name = ? WHERE model = 0", name)
        row = csv_rows(sofrito, "--by-model")[0]
        assert (row["model"], row["experiment"]) == ("'" + name, "'@SUM(1)")
        assert row["short.priority"] == "-1"


def test_a_shared_warning_is_given_once(sofrito):
    sofrito(*SWEEP, "--seeds=3")
    database = sofrito.folder / "sofrito.db"
    sql(database, "INSERT INTO warning_rows SELECT id, 0, 'shared' FROM run_rows")
    sql(database, "INSERT INTO warning_rows VALUES (2, 1, 'own')")
    said = sofrito("report").stderr.splitlines()[1:]
    assert said == ["warning: all 3 runs: shared", "warning: run 2: own"]
