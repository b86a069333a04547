"""What plots draw, read from the scripts that --keep leaves, and what they refuse."""

import re
import statistics
import struct

import pytest
from test_results import BLOCKS, live_copy, needs_gnuplot, sql, svg_texts

pytestmark = needs_gnuplot

SWEEP = ("sweep", "short-long", "--set=jobs=100", "--policy=fifo", "--policy=srpt")


def draw(sofrito, kind, *flags):
    """Gives the script, and the rows of x, y, x low, x high, y low and y high of each label."""
    sofrito("plot", kind, "-o", "p.svg", "--keep", *flags)
    script = (sofrito.folder / "p.gp").read_text()
    series = {}
    for label, rows in re.findall(r"^# '(.*?)': x, y.*?<< END\n(.*?)END", script, re.M | re.S):
        series.setdefault(label, []).extend(
            [float(field) for field in row.split()[:6]] for row in rows.splitlines()
        )
    return script, series


def texts(sofrito):
    return svg_texts(sofrito.folder / "p.svg")


def test_a_plot_says_what_ran_where_and_dashes_only_beside_live_curves(sofrito):
    sofrito(*SWEEP, "--set=rate=700")
    script, _ = draw(sofrito, "cdf", "--title", "A title")
    assert {"A title", "short-long at 700 jobs/s, simulated on h200"} <= set(texts(sofrito))
    assert " dashtype 2 title" not in script
    sofrito("merge", "sofrito.db", live_copy(sofrito.folder / "sofrito.db"))
    script, _ = draw(sofrito, "cdf")
    assert script.count(" dashtype 2 title") == 2
    assert any(text.endswith("measured with stand-ins on Test GPU") for text in texts(sofrito))


def test_size_and_ranges_are_the_ones_asked_for(sofrito):
    sofrito(*SWEEP)
    sofrito("plot", "cdf", "-o", "p.png", "--size=5x3.5", "--by-model")
    assert struct.unpack(">II", (sofrito.folder / "p.png").read_bytes()[16:24]) == (960, 672)
    script, _ = draw(sofrito, "cdf", "--xrange=0.5..20", "--yrange=50..")
    assert "set xrange [0.5:20]" in script and "set yrange [50:102]" in script


def test_any_percentile_against_any_swept_key(sofrito):
    sofrito(*SWEEP, "--vary=threshold=2,4,8")
    _, series = draw(sofrito, "latency-throughput", "--x=threshold", "--metric=p97.5")
    assert "p97.5 latency (ms)" in texts(sofrito)

    def percentile_ms(run):
        query = "SELECT (finish_ns - arrival_ns) / 1e6 FROM jobs WHERE run = ?"
        times = [time for (time,) in sql(sofrito.folder / "sofrito.db", query, run)]
        return pytest.approx(statistics.quantiles(times, n=40, method="inclusive")[38])

    assert [row[:2] for row in series["srpt"]] == [[2**k, percentile_ms(k + 1)] for k in (1, 2, 3)]
    assert [row[:2] for row in series["fifo"]] == [[2, percentile_ms(1)], [8, percentile_ms(1)]]


@pytest.mark.parametrize(
    ("vary", "words", "places"),
    [
        ("short.deadline=500us,2ms", {"short.deadline (ms)"}, [0.5, 2]),
        ("grain=job,kernel", {"grain", "job", "kernel"}, [1, 2]),
        ("threshold=0,10,inf", {"0", "10", "∞"}, [1, 10, 100]),
    ],
)
def test_an_axis_takes_durations_words_and_infinity(sofrito, vary, words, places):
    sofrito("sweep", "short-long", "--set=jobs=20", "--vary", vary)
    _, series = draw(sofrito, "fairness", "--x", vary.split("=")[0])
    assert words <= set(texts(sofrito))
    assert [row[0] for row in series["short"]] == places


def test_the_tail_reaches_down_to_one_job(sofrito):
    sofrito("run", "short-long", "--set=jobs=200")
    sql(sofrito.folder / "sofrito.db", "UPDATE job_rows SET latency_ns = iif(job, 1e6, 1e8)")
    script, series = draw(sofrito, "tail")
    assert "set logscale y" in script
    assert [row[1] for row in series["srpt"]] == [100, 0.5, 0.5]
    assert series["srpt"][-1][0] == pytest.approx(100, rel=0.01)


def test_a_timeline_is_as_pale_as_its_sms_are_idle(sofrito):
    sofrito("run", "short-long", "--set=jobs=1", "--log=blocks")
    database = sofrito.folder / "sofrito.db"
    sql(database, "DELETE FROM block_rows")
    # Two blocks at once, for a quarter of every microsecond.
    sql(
        database,
        "WITH RECURSIVE n(i) AS (SELECT 0 UNION SELECT i + 1 FROM n WHERE i < 999)"
        " INSERT INTO block_rows(run, job, step, stage, block, sm, start_ns, duration_ns)"
        " SELECT 1, 0, 0, 0, i, 0, 1000 + i / 2 * 1000, 250 FROM n",
    )
    sql(database, "UPDATE job_rows SET arrival_ns = 0, latency_ns = 1e6, model = 0")
    script, series = draw(sofrito, "timeline", "--from=1us", "--until=501us")
    assert any("busy 25% of this time" in text for text in texts(sofrito))
    assert "linecolor '#bfdbeb'" in script  # a quarter of #0072b2, on white
    assert [row[2:6] for row in series[""] if row[1] == 0] == [[0.001, 0.501, -0.5, 0.5]]


def test_the_slowest_job_is_drawn_from_its_arrival_to_its_finish(sofrito):
    sofrito(*SWEEP, "--set=jobs=2000", "--set=rate=9000")
    [ends] = sql(
        sofrito.folder / "sofrito.db",
        "SELECT arrival_ns / 1e6, finish_ns / 1e6 FROM jobs"
        " ORDER BY finish_ns - arrival_ns DESC LIMIT 1",
    )
    _, series = draw(sofrito, "slowest")
    assert [row[0] for row in series["the slowest job"]] == pytest.approx(ends)
    assert any(text.startswith("1 job in ") for text in texts(sofrito))


def test_fairness_at_one_threshold_is_a_point_for_each_model_and_says_so(sofrito):
    run = sofrito.json("run", "short-long", "--set=jobs=50", "--policy=srpt:threshold=10")
    assert "was not swept" in sofrito("plot", "fairness", "-o", "p.svg").stderr
    _, series = draw(sofrito, "fairness")
    for name, model in run["models"].items():
        [point] = series[name]
        assert point[:2] == pytest.approx([10, model["latency_us"]["mean"] / 1e3], rel=1e-4)


def test_a_plot_that_makes_no_sense_is_refused(sofrito):
    sofrito(*SWEEP, "--vary=rate=500,900")
    for words, cause in {
        "fairness --where=policy=fifo": "a policy with a threshold",
        "fairness --x=jobs": "every selected run has 100",
        "latency-throughput --x=slot": 'has the key "slot"; the runs differ in rate',
        "latency-throughput --x=jobs": "every selected run has 100",
        "mean-vs-p99 --run=1": "compares policies",
        "mean-vs-p99 --metric=mean": "on its x axis already",
        "cdf --x=rate": "takes no --x",
        "latency-throughput --metric=p101": "a percentile such as",
        "cdf --xrange=0..5": "logarithmic",
        "cdf --xrange=5..1": "two rising numbers",
        "cdf --xrange=1e9..": "give both its ends",
        "cdf --size=1x1": "leaves no room",
        "cdf --size=600x400": "in inches",
    }.items():
        assert cause in sofrito("plot", *words.split(), "-o", "p.svg", status=2).stderr, words


@pytest.mark.parametrize("name", ["'a", "a''b", "'''", "'.`touch X`.'\\"])
def test_quotes_stay_text(sofrito, name):
    sofrito(*BLOCKS)
    database = sofrito.folder / "sofrito.db"
    sql(database, "UPDATE model_rows SET name = ? WHERE name = 'short'", name)
    sql(database, "UPDATE run_rows SET policy = ?", name)
    draw(sofrito, "cdf", "--by-model", "--title", name)
    assert texts(sofrito).count(name) == 3  # the title, a panel's title and the legend
    draw(sofrito, "overhead")
    assert any(text.startswith(name + ": ") for text in texts(sofrito))  # a tic
    assert not (sofrito.folder / "X").exists()
