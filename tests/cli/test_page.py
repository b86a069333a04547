"""The HTML report: the answer that it opens with, and what it does in a browser."""

import html
import json
import re
import shutil
import subprocess

import pytest
from test_results import sql

SWEEP = ("sweep", "short-long", "--set=jobs=200", "--policy=srpt", "--policy=streams")
NAME = "</script><!--<img src=x onerror='document.title=1'>\"&amp;"
BROWSER = shutil.which("chromium")


def page(sofrito, *flags, **options):
    done = sofrito("report", "--html", "r.html", *flags, **options)
    assert "lacks plots" not in done.stderr
    return (sofrito.folder / "r.html").read_text()


def headlines(text):
    return [html.unescape(each) for each in re.findall(r'"answer"><h2>(.*?)</h2>', text)]


def test_a_sweep_opens_with_the_best_policy_where_the_baseline_keeps_up(sofrito):
    sofrito(*SWEEP, "--vary=rate=100,800,9000", "--seeds=2")
    runs = sofrito.json("report", "--baseline=streams", "--where=rate=800")
    ratio = runs[0]["over_baseline"]["mean"]["ratio"]
    text = page(sofrito)
    assert "<h1>short-long, simulated on h200</h1>" in text and "This is at rate=800," in text
    assert headlines(text) == [
        f"srpt has the lowest mean latency, {ratio:.2f} times that of streams"
    ]
    assert headlines(page(sofrito, "--baseline=srpt")) == [
        "No policy has a lower mean latency than srpt; the nearest is streams"
    ]


def test_the_verdict_is_found_from_the_database_alone(sofrito):
    sofrito("run", "short-long", "--set=jobs=200", "--slo=mean<1us", status=3)
    assert headlines(page(sofrito)) == ['The verdict is "fail" on mean<1us']
    assert headlines(page(sofrito, "--slo=mean<9s")) == ['The verdict is "pass" on mean<9s']
    page(sofrito, "--slo=mean<2us", status=3)


def test_a_sweep_with_objectives_opens_with_the_settings_that_pass(sofrito):
    sofrito(*SWEEP, "--vary=rate=100,9000", "--slo=mean<5ms", status=3)
    text = page(sofrito)
    assert headlines(text) == ["2 of 4 runs pass mean<5ms"]
    assert "seed: srpt rate=100; streams rate=100.\nRuns that fail: 2." in text


def test_a_search_opens_with_its_capacity(sofrito):
    search = ("capacity", "short-long", "--set=jobs=100", "--seeds=2", "--slo=mean<3ms")
    [found] = sofrito.json(*search)
    text = page(sofrito)
    assert headlines(text) == [f"srpt has a capacity of {found['capacity']} jobs/s"]
    assert f"{found['low']} to {found['high']}" in text


def test_the_details_of_many_settings_are_of_the_hardest_that_meets_the_objective(sofrito):
    sofrito(*SWEEP, "--vary=rate=100..1000:100")
    means = {
        run["rate"]: run["latency_us"]["mean"]
        for run in sofrito.json("report", "--where=policy=srpt")
    }
    text = page(sofrito, f"--slo=mean<{means[400] + 1:.0f}us", status=3)
    assert re.findall(r"run \d+, srpt rate=(\d+): job", text) == ["400"]


def test_a_page_of_runs_with_no_job_done_says_so(sofrito):
    sofrito(*SWEEP)
    sql(sofrito.folder / "sofrito.db", "UPDATE job_rows SET outcome = 1")
    sofrito("report", "--html", "r.html")
    assert headlines((sofrito.folder / "r.html").read_text()) == ["No job was done under streams"]


# Uses the page as a reader would, and leaves what it saw in the document.
READER = """<script>
const seen = {}, all = query => [...document.querySelectorAll(query)];
const texts = query => all(query).filter(e => !e.closest("[hidden]")).map(e => e.textContent);
function choose(id, index) {
  const select = document.getElementById(id);
  select.selectedIndex = index;
  select.dispatchEvent(new Event("change"));
}
function hover(element) {
  const box = element.getBoundingClientRect();
  element.closest("svg").dispatchEvent(new PointerEvent("pointermove",
    { clientX: box.x + box.width / 2, clientY: box.y + box.height / 2 }));
  return texts("#tip")[0];
}
const curves = "#curves > svg ", column = n => texts(`#summary > div td:nth-child(${n})`);
seen.objective = texts(curves + "text");
seen.limit_y = all(curves + ".limit")[0].getBBox().y;
seen.points_y = all(curves + "circle").map(circle => circle.cy.baseVal.value);
choose("statistic", 5);
seen.hover = hover(all(curves + "circle")[0]);
choose("model", 1);
seen.model_hover = hover(all(curves + "circle")[0]);
seen.slowest = hover(all("#slowest > svg circle")[0]);
seen.models = texts("#model option");
const rate = all("#summary > div th button")[2];
rate.click();
seen.rising = column(3);
rate.click();
seen.falling = column(3);
all("#controls input")[0].click();
seen.left = [texts("#curves .legend span"), column(2)];
seen.injected = all("img").length;
seen.fetched = performance.getEntriesByType("resource").length;
document.body.textContent = JSON.stringify(seen);
</script>"""


def browse(folder, text):
    """The browser can resolve no name, so it reads this file alone."""
    (folder / "read.html").write_text(text + READER)
    command = [
        BROWSER,
        *("--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"),
        *("--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND", "--enable-logging=stderr"),
        *(f"--user-data-dir={folder}/profile", "--dump-dom", (folder / "read.html").as_uri()),
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=200, check=True)
    assert "Uncaught" not in done.stderr
    return json.loads(html.unescape(re.search("<body>(.*)</body>", done.stdout, re.S)[1]))


@pytest.mark.skipif(not BROWSER, reason="chromium is missing: apt install chromium")
def test_a_reader_can_hover_choose_sort_and_hide(sofrito):
    sofrito(*SWEEP, "--vary=rate=90,1000", "--slo=mean<1500us", status=3)
    sql(sofrito.folder / "sofrito.db", "UPDATE model_rows SET name = ? WHERE model = 0", NAME)
    runs = sofrito.json("report")
    seen = browse(sofrito.folder, page(sofrito))

    assert {"mean<1500us", "mean (ms)", "rate (jobs/s offered)"} <= set(seen["objective"])
    below_the_line = [y > seen["limit_y"] for y in seen["points_y"]]
    assert below_the_line == [run["latency_us"]["mean"] < 1500 for run in runs]
    assert set(below_the_line) == {True, False}
    for key, stats in {"hover": runs[0], "model_hover": runs[0]["models"][NAME]}.items():
        assert seen[key].startswith("srpt\nrate=90\n")
        shown = float(seen[key].split("p99 latency (ms): ")[1])
        assert shown == pytest.approx(stats["latency_us"]["p99"] / 1e3, rel=1e-3)
    assert f"done after {runs[0]['latency_us']['max'] / 1e3:.3g} ms" in seen["slowest"]
    assert seen["rising"] == seen["falling"][::-1] == ["90", "90", "1000", "1000"]
    assert seen["left"] == [["streams"], ["streams", "streams"]]
    assert seen["models"] == ["all", NAME, "long"]
    assert seen["injected"] == seen["fetched"] == 0
