"""What report adds to the runs' own figures: ratios, verdicts, units, batches and warnings."""

import csv
import io
import json
import math
import re
import shutil
import statistics
from pathlib import Path

import pytest
from running import write
from test_plots import draw
from test_results import live_copy, needs_gnuplot, sql

SWEEP = ("sweep", "short-long", "--set=jobs=200", "--policy=fifo")
FORMAT_1 = Path(__file__).parent / "data" / "format1.db"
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


def test_a_spec_with_model_keys_has_the_same_jobs(sofrito):
    specs = ("streams:*.replicas=1", "streams:*.max_batch=2,short.priority=1")
    sofrito(*SWEEP, *(f"--policy={spec}" for spec in specs))
    for baseline, run in ((specs[0], 2), ("streams:short.priority=1", 3), ("fifo", 1)):
        runs = sofrito.json("report", "--baseline", baseline)
        assert [each["baseline_run"] for each in runs] == [run] * 3


def test_reports_of_steps_say_that_nothing_was_batched(sofrito):
    assert "nothing was batched" not in sofrito("run", "short-long", "--set=jobs=9").stdout
    stepped = ("short-long", "--set=jobs=9", "--set=short.steps=3")
    assert "nothing was batched" in sofrito("run", *stepped).stdout
    assert "nothing was batched" in sofrito("sweep", *stepped, "--seeds=2").stdout


BATCHED = """
[workload]
arrivals = arrivals.csv

[model m]
max_batch = 4
replicas = 1
profile.1 = kernel.csv
profile.4 = kernel.csv
"""


@pytest.fixture
def batched(sofrito):
    """Job 0 runs alone, then jobs 1 to 4 together. Each batch fills half of `ideal` for 1 ms."""
    write(sofrito, "arrivals.csv", "model,arrival_us\nm,0\n" + "m,100\n" * 4)
    write(sofrito, "kernel.csv", "name,blocks,threads,registers,duration_us\nk,132,1024,32,1000\n")
    workload = write(sofrito, "batched.ini", BATCHED)
    sofrito("run", workload, "--log=blocks", "--device=ideal", "--policy=streams")
    return sofrito.folder / "sofrito.db"


def test_reports_give_the_mean_batch_and_how_busy_the_gpu_was(sofrito, batched):
    [run] = sofrito.json("report")
    assert run["mean_batch"] == run["models"]["m"]["mean_batch"] == 2.5
    assert run["gpu_busy"] == pytest.approx(0.5)
    [row] = csv_rows(sofrito)
    assert (float(row["mean_batch"]), float(row["gpu_busy"])) == pytest.approx((2.5, 0.5))
    assert re.search(r"batch +busy %.*\n.* 2\.50 +50\.0 ", sofrito("report").stdout)
    pair = sofrito.json("compare", batched, live_copy(batched))["pairs"][0]
    assert pair["models"]["m"]["mean_us"]["error_percent"] == pytest.approx(-20)


def test_a_run_of_format_1_has_neither_figure(sofrito):
    [run] = sofrito.json("report", shutil.copy(FORMAT_1, sofrito.folder))
    assert run["mean_batch"] is None and run["gpu_busy"] is None


@needs_gnuplot
def test_plots_give_every_job_of_a_batch_its_kernels(sofrito, batched):
    _, series = draw(sofrito, "overhead")
    # Five jobs execute for 1 ms, and four of them first wait for 0.9 ms.
    [[_, _, left, right, _, _]] = series["execution"]
    assert right - left == pytest.approx(100 * 5 / 8.6)
    _, series = draw(sofrito, "timeline")
    assert [row[2:4] for row in series["batch 1"]] == [pytest.approx([1, 2])] * 4


def test_an_export_ties_jobs_to_their_batchs_slices(sofrito, batched):
    sofrito("export", "-o", "t.json", "--from=1500us")
    events = json.loads((sofrito.folder / "t.json").read_text())["traceEvents"]
    spans = [(each["cat"], each["args"].get("batch")) for each in events if each["ph"] in "bX"]
    assert spans.count(("job", 1)) == 4
    assert spans.count(("slice", 1)) == spans.count(("kernel", 1)) == 1
