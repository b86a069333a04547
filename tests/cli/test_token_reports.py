"""What reports, objectives and the export say of token models."""

import csv
import json
import statistics

import pytest
from running import column, query
from token_models import prepare, step_ms

# The second prompt is read in one step, which stalls the first job's third token.
STALLED = [(0, 100, 4), (15, 2000, 2)]
STEPS_MS = [step_ms(100), step_ms(1), step_ms(2001), step_ms(2)]
GAPS_MS = [STEPS_MS[1], STEPS_MS[2], STEPS_MS[3], STEPS_MS[3]]


def test_figures_follow_from_the_steps(sofrito):
    chat = sofrito.json("run", *prepare(sofrito, *STALLED))["models"]["chat"]
    first_ms = [STEPS_MS[0], sum(STEPS_MS[:3]) - 15]
    assert chat["first_step_us"]["mean"] / 1e3 == pytest.approx(statistics.mean(first_ms))
    per_token_ms = [sum(STEPS_MS[1:]) / 3, STEPS_MS[3]]
    assert chat["step_us"]["mean"] / 1e3 == pytest.approx(statistics.mean(per_token_ms))
    gaps = {key: us / 1e3 for key, us in chat["itl_us"].items()}
    assert gaps["max"] == pytest.approx(max(GAPS_MS))
    assert gaps["mean"] == pytest.approx(statistics.mean(GAPS_MS))
    assert gaps["sd"] == pytest.approx(statistics.stdev(GAPS_MS))
    p90 = statistics.quantiles(GAPS_MS, n=10, method="inclusive")[-1]
    assert gaps["p90"] == pytest.approx(p90, rel=1e-3)
    assert chat["tokens_per_s"] == pytest.approx(6 / sum(STEPS_MS) * 1e3)
    assert chat["mean_batch"] == (1 + 1 + 2 + 2) / 4
    assert chat["peak_kv_tokens"] == 112 + 2016
    assert (chat["prompt_tokens"], chat["output_tokens"], chat["preemptions"]) == (2100, 6, 0)
    assert chat["cost_fit"]["samples"] == 6 and chat["cost_fit"]["worst_error"] < 1e-6


def test_a_stall_passes_tpot_and_fails_itl(sofrito):
    run = prepare(sofrito, *STALLED)
    objectives = ["--slo", "chat.tpot.max<20ms", "--slo", "itl.max<20ms", "--slo", "ttft.max<1s"]
    report = json.loads(sofrito("run", *run, *objectives, "--json", status=3).stdout)
    assert [each["verdict"] for each in report["objectives"]] == ["pass", "fail", "pass"]
    assert report["objectives"][1]["value_us"] / 1e3 == pytest.approx(max(GAPS_MS))
    error = sofrito("run", "short-long", "--slo", "itl.p99<1ms", status=2).stderr
    assert "itl applies only to a model with `step_costs`" in error


def test_a_preempted_job_has_one_long_gap(sofrito):
    run = prepare(sofrito, (0, 16, 20), (0, 16, 20))
    chat = sofrito.json("run", *run, "--set", "chat.kv_tokens=64")["models"]["chat"]
    # Each needs a third block for its 18th token. The second waits for the first's last three,
    # and then reads its 33 tokens again.
    stall_ms = 3 * step_ms(1) + step_ms(33)
    assert chat["preemptions"] == 1 and chat["itl_us"]["max"] / 1e3 == pytest.approx(stall_ms)
    assert column(sofrito, "SELECT job FROM token_gaps WHERE job IS NOT NULL") == [1]
    assert column(sofrito, "SELECT sum(tokens) FROM token_gaps") == [2 * 19]
    assert column(sofrito, "SELECT preemptions FROM jobs") == [0, 1]


def test_a_rejected_job_is_counted_and_is_late_for_itl(sofrito):
    run = [*prepare(sofrito, (0, 16, 3), (0, 500, 3)), "--set", "chat.kv_tokens=64"]
    report = json.loads(sofrito("run", *run, "--slo", "itl.max<1s", "--json", status=3).stdout)
    assert (report["rejected"], report["prompt_tokens"], report["verdict"]) == (1, 16, "fail")


def test_warm_up_is_left_out_of_the_steps_figures(sofrito):
    run = prepare(sofrito, *STALLED, (1000, 16, 2))
    chat = sofrito.json("run", *run, "--set", "warmup=2")["models"]["chat"]
    assert (chat["mean_batch"], chat["peak_kv_tokens"], chat["output_tokens"]) == (1, 32, 2)
    assert chat["itl_us"]["max"] / 1e3 == pytest.approx(step_ms(1))


def test_every_form_of_report_has_the_prefix_hits(sofrito):
    run = prepare(sofrito, (0, 640, 2, [7]), (100, 640, 2, [7]), keys="prefix_hashes = ids")
    table = sofrito("run", *run).stdout
    assert "prefix hits %" in table and " 40.0\n" in table and "nothing was batched" not in table
    (row,) = csv.DictReader(sofrito("report", "--csv").stdout.splitlines())
    assert float(row["prefix_hit_rate"]) == 512 / 1280
    sofrito("report", "--html", "page.html")
    assert "prefix hits %" in (sofrito.folder / "page.html").read_text()


def test_views_and_the_export_show_each_step(sofrito):
    sofrito("run", *prepare(sofrito, *STALLED))
    steps = query(sofrito, "SELECT prefill_tokens, decodes, decode_context FROM token_steps")
    assert steps == [(100, 0, 0), (0, 1, 100), (2000, 1, 101), (0, 2, 102 + 2000)]
    joined = "SELECT jobs FROM batches JOIN slices USING(run, batch) ORDER BY batch"
    assert column(sofrito, joined) == [1, 1, 2, 2]
    sofrito("export", "-o", "trace.json")
    events = json.loads((sofrito.folder / "trace.json").read_text())["traceEvents"]
    counts = [event["args"]["value"] for event in events if event["name"] == "chat jobs in step"]
    assert counts == [1, 1, 2, 2]
