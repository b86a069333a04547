"""report, merge, compare, plot and export, on the runs of a small sweep."""

import csv
import io
import json
import re
import shutil
import sqlite3
import statistics
import subprocess
from collections import defaultdict
from contextlib import closing
from itertools import pairwise, product
from pathlib import Path
from xml.etree import ElementTree

import pytest

SWEEP = ("sweep", "short-long", "--policy", "fifo", "--policy", "srpt", "--set", "jobs=200")
BLOCKS = ("run", "short-long", "--set", "jobs=4", "--set", "rate=20000", "--log", "blocks")
AWKWARD = "a'`touch X`<i>&#x\\\"%s,@b µ"

needs_gnuplot = pytest.mark.skipif(not shutil.which("gnuplot"), reason="gnuplot is missing")


def sql(path, statement, *values):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement, values).fetchall()


@pytest.fixture
def swept(sofrito):
    sofrito(*SWEEP, "--vary", "rate=500,9000", "--seeds", 2)
    return sofrito.folder / "sofrito.db"


def live_copy(database, fifo=1.25, srpt=1.25):
    """The same runs as if on a GPU, on which each policy's jobs take so many times as long."""
    copy = shutil.copy(database, database.with_name("gpu.db"))
    sql(copy, "UPDATE run_rows SET backend = 'gpu', execution = 'stand-in', gpu = 'Test GPU'")
    sql(
        copy,
        "UPDATE job_rows SET latency_ns = CAST(latency_ns * (SELECT iif(policy = 'fifo', ?, ?)"
        " FROM run_rows WHERE id = run) AS INTEGER)",
        fifo,
        srpt,
    )
    return copy


def svg_texts(path):
    texts = ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")
    return ["".join(text.itertext()).strip().replace("\u200b", "") for text in texts]


def test_json_agrees_with_the_jobs_view(sofrito, swept):
    runs = sofrito.json("report", swept)
    assert len(runs) == 8
    for run in runs:
        times = sql(swept, "SELECT arrival_ns, finish_ns FROM jobs WHERE run = ?", run["run"])
        latencies = [(finish - arrival) / 1e3 for arrival, finish in times]
        p99 = statistics.quantiles(latencies, n=100, method="inclusive")[98]
        span_s = (max(finish for _, finish in times) - times[0][0]) / 1e9
        assert run["latency_us"]["mean"] == pytest.approx(statistics.mean(latencies))
        assert run["latency_us"]["p99"] == pytest.approx(p99)
        assert run["throughput"] == pytest.approx(200 / span_s)
        assert run["overloaded"] == (run["rate"] == 9000)


def test_table_pools_seeds_and_marks_overload(sofrito, swept):
    rows = [line for line in sofrito("report", swept).stdout.splitlines() if "fifo" in line]
    assert ["overloaded" in row for row in rows] == [False, True]
    a, b = (run["latency_us"]["mean"] for run in sofrito.json("report", swept)[:2])
    assert f" {(a + b) / 2e3:.2f} ±{12.7062047 * abs(a - b) / 2e3:.2f} " in rows[0]


def test_a_runs_heading_has_the_keys_that_its_sweep_varied(sofrito):
    sofrito("sweep", "short-long", "--set=jobs=5", "--vary=threshold=3,4", "--vary=rate=7")
    heading = sofrito("report", "sofrito.db", "--run", 2).stdout.splitlines()[0]
    assert heading.endswith("seed 1, threshold=4, 7 jobs/s offered")


def test_flags_choose_runs(sofrito, swept):
    sofrito("run", "short-long", "--set=jobs=9", "--policy=srpt:slots=3", "--experiment", AWKWARD)

    def chosen(*flags):
        return [run["run"] for run in sofrito.json("report", swept, *flags)]

    assert chosen() == [9] == chosen("--experiment", AWKWARD) == chosen("--all", "--where=slots=3")
    assert AWKWARD in sofrito("report", swept).stderr
    assert chosen("--experiment", 1, "--where", "rate=5e2", "--where", "seed=2") == [2, 6]
    assert chosen("--all", "--where", "policy=srpt") == [5, 6, 7, 8, 9]
    either = ("--where=rate=500", "--where=policy=srpt", "--where=rate=1000")
    assert chosen("--all", *either) == [5, 6, 9]
    assert "has rate=1000" in sofrito("report", swept, "--experiment=1", *either, status=2).stderr
    assert chosen("--run", 3, "--run", 9) == [3, 9]
    for flags, cause in {
        "--where=rat=1": 'did you mean "rate"',
        "--where=rate=1": "no selected run has rate=1",
        "--run=99": "no run 99",
        "--experiment=7": 'no experiment "7"',
    }.items():
        assert cause in sofrito("report", swept, flags, status=2).stderr


def test_csv_has_a_row_for_each_run_or_model(sofrito, swept):
    sql(swept, "UPDATE model_rows SET name = ? WHERE name = 'long'", AWKWARD)
    runs = sofrito.json("report", swept)
    rows = list(csv.DictReader(io.StringIO(sofrito("report", swept, "--csv").stdout)))
    assert [float(row["p99_us"]) for row in rows] == [run["latency_us"]["p99"] for run in runs]
    rows = csv.DictReader(io.StringIO(sofrito("report", swept, "--csv", "--by-model").stdout))
    assert [(row["model"], int(row["jobs"])) for row in rows] == [
        (name, model["jobs"]) for run in runs for name, model in run["models"].items()
    ]


def test_merge_copies_every_row_once(sofrito, swept):
    sofrito(*BLOCKS)
    for _ in range(2):
        sofrito("merge", "all.db", swept, swept)
    sofrito("merge", "all.db", "all.db")
    for (view,) in sql(swept, "SELECT name FROM sqlite_master WHERE type = 'view'"):
        everything = f"SELECT * FROM {view}"
        assert sql(sofrito.folder / "all.db", everything) == sql(swept, everything), view


def test_merged_shards_are_reported_in_order(sofrito):
    for shard in (1, 2, 3):
        keys = ("--set=jobs=5", "--vary=short.deadline=90us,1ms", "--vary=rate=9,10")
        sofrito(*SWEEP, *keys, f"--shard={shard}/3", f"--db={shard}.db")
    sofrito("merge", "all.db", "2.db", "3.db", "1.db")
    rows = [line.split()[1:4] for line in sofrito("report", "all.db").stdout.splitlines()[1:]]
    assert rows == [list(row) for row in product(("fifo", "srpt"), ("90us", "1ms"), ("9", "10"))]


def test_merge_keeps_repeats_of_a_live_run(sofrito, swept):
    again = shutil.copy(swept, sofrito.folder / "again.db")
    sql(again, "UPDATE run_rows SET digest = ~digest WHERE id = 1")
    assert "1 copied, 7 already there" in sofrito("merge", swept, again).stdout


def change_input(database, name, runs="1"):
    sql(
        database,
        f"UPDATE setting_rows SET value = 'other' WHERE kind = 'input' AND key = ? AND {runs}",
        name,
    )


def test_seeds_from_different_builds_are_pooled(sofrito, swept):
    before = sofrito("report", swept).stdout
    change_input(swept, "build", "run % 2")
    assert sofrito("report", swept).stdout == before


def test_two_versions_of_a_policy_are_told_apart(sofrito, swept):
    assert "policy.hash" not in sofrito("report", swept).stdout
    change_input(swept, "policy", "run = 1")
    heading, first, second = sofrito("report", swept).stdout.splitlines()[:3]
    assert "policy.hash" in heading and "other" in first and "other" not in second


def test_tables_round_a_computed_rate_and_csv_does_not(sofrito):
    sofrito("sweep", "short-long", "--set=jobs=5", f"--vary=rate={1000 / 7},1234.5678")
    table = sofrito("report", "sofrito.db").stdout
    assert " 142.857 " in table and " 1234.5678 " in table
    assert "142.85714285714" in sofrito("report", "sofrito.db", "--csv").stdout


def test_a_later_experiment_that_failed_is_mentioned(sofrito, swept):
    assert "began later" not in sofrito("report", swept).stderr
    sofrito("run", "short-long", "--set", "jobs=5")
    sql(swept, "UPDATE run_rows SET finished = 0 WHERE experiment = '2'")
    assert "experiment 2 began later, but has no finished run" in sofrito("report", swept).stderr


def test_a_live_run_keeps_the_simulation_of_its_policys_source(sofrito):
    database = sofrito.folder / "sofrito.db"
    sofrito("run", "short-long", "--set", "jobs=20")
    live = live_copy(database)
    sofrito("run", "short-long", "--set", "jobs=20")
    change_input(database, "policy", "run = 2")
    assert [pair["sim_run"] for pair in sofrito.json("compare", database, live)["pairs"]] == [1]
    assert "different sources" not in sofrito("compare", database, live).stderr
    change_input(database, "policy")
    assert "different sources of their policy: 1" in sofrito("compare", database, live).stderr


def test_compare_names_the_option_that_keeps_runs_from_pairing(sofrito):
    database = sofrito.folder / "sofrito.db"
    sofrito("run", "short-long", "--set", "jobs=20", "--policy", "srpt:slots=3")
    live = live_copy(database)
    database.unlink()
    sofrito("run", "short-long", "--set", "jobs=30", "--policy", "srpt:slots=4")
    sofrito("run", "short-long", "--set", "jobs=20", "--policy", "srpt:slots=5")
    said = sofrito("compare", database, live, status=2).stderr
    assert "live run 1 has policy.slots=3 where simulated run 2 has 5\n" in said


def test_a_workloads_path_tells_runs_apart_only_if_nothing_else_does(sofrito):
    def columns():
        return sofrito("report", "sofrito.db", "--all").stdout.splitlines()[0].split()

    sofrito("new", "short-long", "copy.ini")
    sofrito("run", "short-long", "--set", "jobs=20", "--policy", "fifo")
    sofrito("run", "copy.ini", "--set", "jobs=20", "--policy", "srpt")
    assert "workload" not in columns()
    sofrito("run", "copy.ini", "--set", "jobs=20", "--policy", "fifo")
    assert "workload" in columns()


def test_different_workloads_are_named(sofrito):
    sofrito("run", "short-long", "--set", "jobs=20", "--policy", "fifo")
    sofrito("run", "head-of-line", "--set", "jobs=20", "--policy", "srpt")
    assert "head-of-line" in sofrito("report", "sofrito.db", "--all").stdout


def test_compare_gives_each_models_error(sofrito, swept):
    assert "--backend gpu" in sofrito("compare", swept, status=2).stderr
    live = live_copy(swept)
    result = sofrito.json("compare", swept, live)
    assert [(pair["sim_run"], pair["gpu_run"]) for pair in result["pairs"]] == [
        (run, run) for run in range(1, 9)
    ]
    assert result["pairs"][2]["varied"] == {"rate": "9000"}
    for model in result["pairs"][0]["models"].values():
        for figure in ("mean_us", "p50_us", "p99_us"):
            assert model[figure]["error_percent"] == pytest.approx(-20, abs=0.01)
    assert result["mean_absolute_error_percent"]["mean"] == pytest.approx(20, abs=0.01)
    assert [ranking["gpu"] for ranking in result["rankings"]] == [["srpt", "fifo"]] * 2
    assert all(ranking["same_order"] for ranking in result["rankings"])
    table = sofrito("compare", live, swept).stdout
    assert "stand-ins on Test GPU" in table and "-20.0%" in table


def test_compare_notices_another_order(sofrito, swept):
    live = live_copy(swept, srpt=50)
    for ranking in sofrito.json("compare", swept, live)["rankings"]:
        assert ranking["sim"] == ranking["gpu"][::-1] and not ranking["agrees"]
    assert "different: sim srpt < fifo; gpu fifo < srpt" in sofrito("compare", swept, live).stdout


def test_stand_ins_pair_with_a_simulation_of_stand_ins(sofrito):
    run = ("run", "short-long", "--set", "jobs=20")
    sofrito(*run)
    live = live_copy(sofrito.folder / "sofrito.db")
    assert "sim.kernels=stand-in" in sofrito("compare", "sofrito.db", live).stdout
    sofrito(*run, "--set", "sim.kernels=stand-in")
    sofrito(*run)
    assert [pair["sim_run"] for pair in sofrito.json("compare", "sofrito.db", live)["pairs"]] == [2]


@needs_gnuplot
@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("latency-throughput", {"throughput (jobs/s)", "p99 latency (ms)", "overloaded"}),
        ("mean-vs-p99", {"mean latency (ms)", "p99 latency (ms)", "srpt (sim)"}),
        ("tail", {"jobs not done within it (%)", "srpt (sim) rate=500"}),
        ("slowest", {"time (ms)", "the slowest job", "arrival", "long"}),
        ("cdf", {"latency (ms)", "fifo (sim) rate=9000, overloaded"}),
        ("queue", {"time (s)", "srpt (stand-in) rate=500"}),
        ("sim-vs-gpu", {"GPU, stand-ins (ms)", "mean", "p99", "fifo"}),
        ("timeline", {"SM", "jobs", "arrival", "time (ms)", "short"}),
        ("overhead", {"waiting", "dispatch", "execution", "notification"}),
        ("block-times", {"block time (µs)", "short"}),
    ],
)
def test_plot_has_its_labels(sofrito, swept, kind, words):
    if kind in ("timeline", "overhead", "block-times"):
        assert "needs a run with --log" in sofrito("plot", kind, swept, "-oa.svg", status=2).stderr
        sofrito(*BLOCKS)
    else:
        sofrito("merge", swept, live_copy(swept))
    sofrito("plot", kind, swept, "-o", "plot.svg")
    assert words <= set(svg_texts(sofrito.folder / "plot.svg"))


@needs_gnuplot
def test_fairness_has_a_panel_for_each_spec_apart_from_its_threshold(sofrito):
    specs = ("threshold=1,slots=2", "slots=2,threshold=9", "threshold=1,slots=4", "threshold=1")
    sofrito("sweep", "short-long", "--set=jobs=9", *(f"--policy=srpt:{spec}" for spec in specs))
    sofrito("plot", "fairness", "sofrito.db", "-o", "plot.svg")
    titles = [text for text in svg_texts(sofrito.folder / "plot.svg") if "srpt" in text]
    assert sorted(titles) == ["srpt", "srpt:slots=2", "srpt:slots=4"]
    assert {"fairness threshold (kernels)", "long"} <= set(svg_texts(sofrito.folder / "plot.svg"))


@needs_gnuplot
def test_sim_vs_gpu_draws_its_diagonal_however_its_ends_round(sofrito, swept):
    live = live_copy(swept)
    # With these, both ends round to just outside the axes.
    sql(swept, "UPDATE job_rows SET latency_ns = 2000000")
    sql(live, "UPDATE job_rows SET latency_ns = 12345679")
    sofrito("merge", swept, live)
    sofrito("plot", "sim-vs-gpu", swept, "-o", "plot.svg")
    image = (sofrito.folder / "plot.svg").read_text()
    # One in each panel, and the legend's.
    assert len(re.findall(r"stroke='rgb\(136, 136, 136\)'[^>]* d='M[^']* L", image)) == 3


@needs_gnuplot
def test_kept_script_holds_the_data_and_draws_the_same_plot(sofrito, swept):
    sofrito("merge", swept, live_copy(swept))
    sofrito("plot", "latency-throughput", swept, "-o", "|it's.svg", "--keep", "--metric", "mean")
    script = (sofrito.folder / "|it's.gp").read_text()
    first = re.search(r"<< END\n(\S+) (\S+)", script)
    runs = sofrito.json("report", swept)[:2]
    assert float(first[1]) == pytest.approx(statistics.mean(run["throughput"] for run in runs))
    mean_us = statistics.mean(run["latency_us"]["mean"] for run in runs)
    assert float(first[2]) == pytest.approx(mean_us / 1e3)
    styles = {title: style for style, title in re.findall(r"keyentry (.*) title '(.*)'", script)}
    assert styles["srpt (sim)"] == styles["srpt (stand-in)"] + " dashtype 2"

    image = sofrito.folder / "|it's.svg"
    drawn = image.read_bytes()
    image.unlink()
    subprocess.run(["gnuplot", "-d", "./|it's.gp"], cwd=sofrito.folder, check=True)
    assert image.read_bytes() == drawn


@needs_gnuplot
def test_plots_do_not_hide_the_jobs_that_were_dropped(sofrito, swept):
    sql(swept, "UPDATE job_rows SET outcome = 1 WHERE run IN (3, 4) AND job % 4 = 0")
    sofrito("plot", "latency-throughput", swept, "-o", "p.svg")
    assert {"fifo, up to 25% not done", "srpt"} <= set(svg_texts(sofrito.folder / "p.svg"))
    sofrito("plot", "cdf", swept, "--run", 3, "-o", "p.svg", "--keep")
    assert re.search(r"\n\S+ 75 .*\nEND", (sofrito.folder / "p.gp").read_text())


@needs_gnuplot
def test_a_long_legend_stays_on_the_page_and_its_entries_apart(sofrito):
    sofrito("sweep", "short-long", "--set=jobs=5", "--vary=rate=1..30")
    database = sofrito.folder / "sofrito.db"
    sql(database, "UPDATE run_rows SET policy = ?", "/folder/" + "p" * 100 + ".c")
    sql(database, "UPDATE run_rows SET policy = 'a/b.c' WHERE id = 1")
    sql(database, "UPDATE run_rows SET policy = 'c/b.c' WHERE id = 2")
    change_input(database, "policy", "run = 2")
    sofrito("plot", "cdf", database, "-o", "p.svg")
    labels = {text for text in svg_texts(sofrito.folder / "p.svg") if "rate=" in text}
    assert len(labels) == 30 and "a/b.c rate=1" in labels and "folder" not in "".join(labels)
    image = (sofrito.folder / "p.svg").read_text()
    width, height = map(int, re.search(r'viewBox="0 0 (\d+) (\d+)"', image).groups())
    places = re.findall(r'translate\(([^,]+),([^)]+)\)"[^>]*>\s*<text>(?:<tspan)?[^<]*rate=', image)
    assert len(set(places)) == 30
    assert all(0 < float(x) < width and 0 < float(y) < height for x, y in places)


@needs_gnuplot
def test_ending_chooses_the_format(sofrito, swept):
    for name, magic in {"p.png": b"\x89PNG", "p.PDF": b"%PDF"}.items():
        sofrito("plot", "cdf", swept, "-o", name, "--by-model")
        assert (sofrito.folder / name).read_bytes().startswith(magic)
    assert ".svg, .png or .pdf" in sofrito("plot", "cdf", swept, "-o", "p.jpg", status=2).stderr


@needs_gnuplot
def test_names_stay_text(sofrito):
    sofrito(*BLOCKS)
    database = sofrito.folder / "sofrito.db"
    sql(database, "UPDATE model_rows SET name = ? WHERE name = 'short'", AWKWARD)
    sql(database, "UPDATE run_rows SET policy = ?", AWKWARD)
    for kind in ("latency-throughput", "timeline", "overhead"):
        sofrito("plot", kind, database, "-o", "p.svg")
        assert any(text.startswith(AWKWARD) for text in svg_texts(sofrito.folder / "p.svg"))
    sofrito("report", database, "--html", "r.html")
    page = (sofrito.folder / "r.html").read_text()
    assert "<svg" in page and "<i>" not in page and not re.search(r'(src|href)="[^#]', page)
    assert not (sofrito.folder / "X").exists()


def test_export_holds_every_row_on_tracks_that_never_overlap(sofrito):
    sofrito(*BLOCKS)
    database = sofrito.folder / "sofrito.db"
    sofrito("export", database, "-o", "t.json")
    events = json.loads((sofrito.folder / "t.json").read_text())["traceEvents"]
    kinds, tracks = defaultdict(list), defaultdict(list)
    for event in events:
        kinds[event["ph"], event.get("cat")].append(event)
        if event["ph"] == "X":
            start = round(event["ts"] * 1000)
            tracks[event["tid"]].append((start, start + round(event["dur"] * 1000)))
    finishes = [(round(event["ts"] * 1000),) for event in kinds["e", "job"]]
    assert finishes == sql(database, "SELECT finish_ns FROM jobs")
    assert [(len(kinds["X", "slice"]),)] == sql(database, "SELECT count(*) FROM slices")
    assert [(len(kinds["X", "kernel"]),)] == sql(database, "SELECT count(*) FROM kernels")
    block_ns = sum(
        each["args"]["blocks"] * round(each["dur"] * 1000) for each in kinds["X", "blocks"]
    )
    assert [(block_ns,)] == sql(database, "SELECT sum(end_ns - start_ns) FROM blocks")
    for spans in tracks.values():
        assert all(before[1] <= after[0] for before, after in pairwise(spans))


def test_documented_queries_give_rows(sofrito):
    sofrito(*BLOCKS, "--set", "short.deadline=1us")
    page = (Path(__file__).parents[2] / "docs" / "database.md").read_text()
    queries = re.findall(r"```sql\n(.*?)```", page, re.DOTALL)
    assert len(queries) == 5
    database = sofrito.folder / "sofrito.db"
    for query in queries:
        assert sql(database, query), query
    for (view,) in sql(database, "SELECT name FROM sqlite_master WHERE type = 'view'"):
        [row] = [line for line in page.splitlines() if line.startswith(f"| `{view}` ")]
        for (column,) in sql(database, "SELECT name FROM pragma_table_info(?)", view):
            assert view == "partial_runs" or re.search(rf"\b{column}\b", row), (view, column)


def test_database_of_format_1_still_opens(sofrito):
    """The file is never made again: it stands for those that users have kept."""
    old = shutil.copy(Path(__file__).parent / "data" / "format1.db", sofrito.folder)
    sofrito("merge", "new.db", old)
    sofrito("run", "short-long", "--set", "jobs=1", "--db", old)
    sofrito("export", old, "--run", 1, "-o", "t.json")
    for database in (old, "new.db"):
        [run] = sofrito.json("report", database, "--run", 1)
        # On `ideal`, three jobs of 200 µs that arrive together end 200 µs apart.
        assert (run["jobs"], run["latency_us"]["mean"], run["latency_us"]["max"]) == (3, 400, 600)
    assert sql(old, "SELECT count(*) FROM blocks WHERE run = 1") == [(3 * 2 * 4,)]
