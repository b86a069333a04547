"""`run --slo`."""

import json
import math

import pytest

STEADY = "[workload]\narrivals = uniform\nrate = 100\njobs = 1000\n[model a]\nblock_time = 1ms\n"
CHAT = "[model chat]\nblock_time = 2ms\nsteps = 5\narrivals = uniform\nrate = 1\njobs = 200\n"


def judge(sofrito, text, objectives, *arguments, status, device="ideal"):
    (sofrito.folder / "w.ini").write_text(text)
    flags = [f"--slo={objective}" for objective in objectives]
    return sofrito("run", "w.ini", f"--device={device}", *flags, *arguments, status=status)


def verdicts(*arguments, **options):
    return json.loads(judge(*arguments, "--json", **options).stdout)


@pytest.mark.parametrize(
    ("objective", "answer", "headroom"),
    [
        ("p99<4ms", "pass", 0.75),
        ("a.mean<=1ms", "pass", 0),
        ("max<1ms", "fail", 0),
        ("p50<500us", "fail", -1),
        ("p99.9<4ms", "inconclusive", 0.75),
        ("p99.9<500us", "fail", -1),
    ],
)
def test_the_table_the_json_and_the_status_agree(sofrito, objective, answer, headroom):
    status = 0 if answer == "pass" else 3
    report = verdicts(sofrito, STEADY, [objective], status=status)
    (own,) = report["objectives"]
    assert (report["verdict"], own["verdict"], own["headroom"]) == (answer, answer, headroom)
    table = judge(sofrito, STEADY, [objective], status=status).stdout
    assert table.endswith(f"verdict: {answer}\n")
    assert own["too_few_jobs"] == ("99.9" in objective) == ("needs 10000 to pass" in table)


def test_the_verdict_on_several_objectives_is_their_worst(sofrito):
    objectives = ["p99.9<4ms", "p50<1us", "p50<1s"]
    assert verdicts(sofrito, STEADY, objectives, status=3)["verdict"] == "fail"
    assert verdicts(sofrito, STEADY, objectives[::2], status=3)["verdict"] == "inconclusive"


def test_a_simulation_allows_for_the_devices_error(sofrito):
    (own,) = verdicts(sofrito, STEADY, ["p99<1s"], status=0, device="h200")["objectives"]
    value, error = own["value_us"], own["simulator_error"]
    device = (sofrito.path.parent / "share" / "sofrito" / "devices" / "h200.ini").read_text()
    assert f"tail_error = {100 * error:.3g}" in device
    low, high = value / (1 + error), value / (1 - error)
    limits = [f"p99<{limit:.0f}us" for limit in (low - 2, low + 2, high - 2, high + 2)]
    report = verdicts(sofrito, STEADY, limits, status=3, device="h200")
    answers = [own["verdict"] for own in report["objectives"]]
    assert answers == ["fail", "inconclusive", "inconclusive", "pass"]


def test_the_range_holds_the_true_figures_of_a_queue(sofrito):
    """M/D/1 at half load: Pollaczek-Khinchine's mean, and Erlang's P(wait < t) = e^(t/2) / 2."""
    text = STEADY.replace("uniform", "poisson").replace("rate = 100", "rate = 500")
    truths_us = [1500, 1000 + 2000 * math.log(1.5)]
    held = [0, 0]
    for seed in range(20):
        arguments = ["--policy=fifo", "--log=jobs", f"--set=seed={seed}"]
        report = verdicts(sofrito, text, ["mean<1s", "p75<1s"], *arguments, status=0)
        for i, own in enumerate(report["objectives"]):
            held[i] += own["low_us"] < truths_us[i] < own["high_us"]
            assert own["high_us"] < 1.6 * own["low_us"]
    assert min(held) >= 17


def test_a_short_run_near_saturation_does_not_pass_on_luck(sofrito):
    """At 97% load the true p99 of M/D/1 is 77 ms, and 2,000 jobs seldom show half of it."""
    keys = ("--policy=fifo", "--set=arrivals=poisson", "--set=rate=970", "--set=jobs=2000")
    (own,) = verdicts(sofrito, STEADY, ["p99<70ms"], *keys, status=3)["objectives"]
    assert own["value_us"] < 50_000
    assert (own["verdict"], own["unsettled"]) == ("inconclusive", True)
    assert "too short a run" in judge(sofrito, STEADY, ["p99<70ms"], *keys, status=3).stdout


def test_the_worst_window_holds_the_burst(sofrito):
    times_ms = sorted([*range(0, 10_000, 10), *[6205] * 30])
    (sofrito.folder / "log.csv").write_text("arrival_ms\n" + "\n".join(map(str, times_ms)))
    text = "[workload]\narrivals = log.csv\n[model a]\nblock_time = 1ms\n"
    (own,) = verdicts(sofrito, text, ["max<1s"], "--policy=fifo", status=0)["objectives"]
    assert own["worst_window"] == {"from_s": 6, "until_s": 6.5, "jobs": 80, "value_us": 30_000}


def test_first_step_and_step_time_only_the_models_that_have_steps(sofrito):
    objectives = ["first_step.max<1s", "chat.step.mean<1s", "chat.max<1s"]
    report = verdicts(sofrito, STEADY + CHAT, objectives, "--policy=streams", status=0)
    found = [(own["jobs"], own["value_us"]) for own in report["objectives"]]
    assert found == [(200, 2000), (200, 2000), (200, 10_000)]


def test_an_overloaded_run_does_not_pass(sofrito):
    arguments = ["--policy=fifo", "--set=rate=2000"]
    assert verdicts(sofrito, STEADY, ["p99<1h"], *arguments, status=3)["verdict"] == "inconclusive"


def test_dropped_jobs_count_as_late(sofrito):
    (sofrito.folder / "drop.c").write_text(
        "#include <sofrito/policy.h>\n"
        "static sf_decision pick(void *state, const sf_host *host) {\n"
        "    (void)state;\n"
        "    const sf_job *job = sf_best(host, SF_ANY_MODEL);\n"
        "    return (sf_decision){job->id % 10 ? SF_DISPATCH : SF_DROP, 0, job};\n"
        "}\n"
        "SF_POLICY(drop, .pick = pick)\n"
    )
    report = verdicts(
        sofrito, STEADY, ["p50<1s", "p99<1s", "mean<1s"], "--policy=./drop.c", status=3
    )
    found = [(own["verdict"], own["value_us"]) for own in report["objectives"]]
    assert found == [("pass", 1000), ("fail", None), ("fail", None)]


@pytest.mark.parametrize(
    ("objective", "message"),
    [
        ("b.p99<1ms", 'runs no model "b"'),
        ("a.step.p99<1ms", "only to a model with `steps`"),
        ("p99", "STATISTIC<DURATION"),
    ],
)
def test_a_bad_objective_is_refused_before_the_run(sofrito, objective, message):
    assert message in judge(sofrito, STEADY, [objective], status=2).stderr
    assert not (sofrito.folder / "sofrito.db").exists()


@pytest.mark.parametrize(
    ("device", "remark"), [("t4", "50% for this device"), ("ideal", "allows nothing")]
)
def test_the_table_says_what_it_allows_for_the_simulators_error(sofrito, device, remark):
    done = sofrito("run", "short-long", "--set=jobs=20", "--slo=max<100s", f"--device={device}")
    assert remark in done.stdout
    assert "measured" not in done.stdout
