"""sofrito capacity, against queueing theory."""

import itertools
import json
import math
import random

import pytest
from running import PAIR, column, query, write

# Under fifo on `ideal`, an M/D/1 queue with a service time of 1 ms.
SERVER = "[workload]\narrivals = poisson\nrate = 800\njobs = 200\n[model m.1]\nblock_time = 1ms\n"


@pytest.fixture
def server(sofrito):
    return ("capacity", write(sofrito, "server.ini", SERVER), "--policy=fifo", "--device=ideal")


def chance_of_waiting_at_most(wait_ms, load):
    """Erlang's formula for M/D/1."""
    terms = ((load * (k - wait_ms), k) for k in range(int(wait_ms) + 1))
    return (1 - load) * sum(x**k / math.factorial(k) * math.exp(-x) for x, k in terms)


def test_the_capacity_for_a_mean_matches_pollaczek_khinchine(sofrito, server):
    # The mean latency is 1 + load / (2 * (1 - load)) ms, which is 2 ms at a load of 2/3.
    [found] = sofrito.json(*server, "--slo=mean<2ms", "--set=jobs=3000", "--set=rate=500")
    assert found["low"] <= 2000 / 3 <= found["high"]
    assert found["capacity"] == pytest.approx(2000 / 3, rel=0.04)
    assert found["high"] / found["low"] < 1.2


def test_the_capacity_for_a_percentile_matches_erlang(sofrito, server):
    exact = max(rate for rate in range(1000) if chance_of_waiting_at_most(3, rate / 1000) >= 0.99)
    [found] = sofrito.json(*server, "--slo=m.1.p99<4ms", "--slo=p50<=10ms", "--set=rate=400")
    assert found["low"] <= exact <= found["high"]
    assert found["capacity"] == pytest.approx(exact, rel=0.1)
    assert found["limited_by"] == "m.1.p99<4ms"


def test_short_runs_near_saturation_are_flagged_and_the_interval_allows_for_them(sofrito, server):
    # The mean latency is 17.2 ms at a load of 0.97, which a thousand jobs do not show.
    done = sofrito(*server, "--slo=mean<17.2ms", "--json")
    (found,) = json.loads(done.stdout)
    assert found["low"] < 970 < found["capacity"]
    assert "had not settled" in done.stderr


def test_replays_of_one_trace_do_not_narrow_the_interval(sofrito, server):
    gaps = random.Random(1)
    times = itertools.accumulate(gaps.expovariate(1) for _ in range(1000))
    write(sofrito, "log.csv", "arrival_ms\n" + "".join(f"{time:.3f}\n" for time in times))
    keys = ("--set=arrivals=log.csv", "--set=jobs=", "--seeds=2")
    [found] = sofrito.json(*server, "--slo=mean<2ms", *keys)
    assert found["low"] <= 2000 / 3 <= found["high"]
    assert found["high"] / found["low"] > 1.07


@pytest.mark.parametrize("key", ["jobs=1000", "arrivals=uniform", "sigma=2", "duration=300ms"])
def test_a_lax_objective_is_limited_by_what_the_gpu_can_serve(sofrito, server, key):
    [found] = sofrito.json(*server, "--slo=p50<1h", "--seeds=2", f"--set={key}")
    assert found["limited_by"] == "overload"
    assert 970 <= found["capacity"] <= 1000


def test_a_model_at_a_fixed_rate_leaves_the_others_the_rest_of_the_gpu(sofrito):
    fixed = "[model f]\nblock_time = 1ms\narrivals = uniform\nrate = 400\npriority = 1\n"
    text = f"[workload]\nrate = 300\njobs = 1000\n[model m]\nblock_time = 1ms\n{fixed}jobs = 900\n"
    arguments = ("--policy=priority:slots=1", "--device=ideal", "--slo=p50<1h", "--seeds=2")
    [found] = sofrito.json("capacity", write(sofrito, "two.ini", text), *arguments)
    assert 580 <= found["capacity"] <= 600


def test_an_objective_below_the_service_time_is_met_at_no_rate(sofrito, server):
    assert "none" in sofrito(*server, "--slo=p50<900us", status=3).stdout
    assert column(sofrito, "SELECT count(DISTINCT rate) FROM runs")[0] <= 5


def test_too_few_jobs_to_miss_an_objective_give_the_gpus_throughput(sofrito, server):
    [found] = sofrito.json(*server, "--slo=max<1s", "--set=jobs=5", "--set=rate=1e5", "--seeds=2")
    assert 970 <= found["capacity"] <= 1000


def write_quiet_head(sofrito):
    """A log of 100 requests a second for five seconds, then twenty times as many for as long."""
    times_ms = [10 * i for i in range(500)] + [5000 + i / 2 for i in range(10000)]
    write(sofrito, "log.csv", "arrival_ms\n" + "".join(f"{ms}\n" for ms in times_ms))
    return [f"--set={key}" for key in ("arrivals=log.csv", "rate=", "jobs=")]


@pytest.mark.parametrize("cut", ["duration=2s", "jobs=200"])
@pytest.mark.parametrize("keys", ["", "rate=300", "rate=300 rescale=overlay", "overlay=1.2"])
def test_a_log_that_is_cut_is_labelled_with_the_rate_that_is_played(sofrito, server, cut, keys):
    flags = [*write_quiet_head(sofrito), *(f"--set={key}" for key in [cut, *keys.split()])]
    run = sofrito.json("run", *server[1:], *flags)
    [(jobs, span_ns)] = query(sofrito, "SELECT count(*), max(arrival_ns) FROM jobs")
    assert run["rate"] == pytest.approx((jobs - 1) / span_ns * 1e9, rel=0.02)
    assert "rate" not in keys or run["rate"] == 300


@pytest.mark.parametrize("rescale", ["time", "overlay"])
def test_a_log_that_is_cut_is_searched_at_the_rate_that_is_played(sofrito, server, rescale):
    flags = [*write_quiet_head(sofrito), "--set=duration=400ms", f"--set=rescale={rescale}"]
    [found] = sofrito.json(*server, *flags, "--slo=p50<1s", "--seeds=2")
    assert 950 <= found["capacity"] <= 1000


def test_a_models_own_arrivals_are_searched_too(sofrito):
    own = "[model m]\nblock_time = 1ms\narrivals = uniform\nrate = 500\njobs = 500\n"
    arguments = ("--policy=fifo", "--device=ideal", "--slo=max<2ms", "--seeds=2")
    [found] = sofrito.json("capacity", write(sofrito, "own.ini", own), *arguments)
    assert found["capacity"] == pytest.approx(1000, rel=0.025)
    assert found["jobs"] == 500


def test_runs_are_long_enough_for_a_rare_models_percentile(sofrito):
    pair = write(sofrito, "pair.ini", PAIR)
    arguments = ("capacity", pair, "--policy=fifo", "--policy=srpt", "--seeds=2", "--device=ideal")
    fifo, srpt = sofrito.json(*arguments, "--slo=long.p98<20ms", "--slo=short.p99<900us")
    assert fifo["jobs"] == 10 / 0.02 / 0.2
    assert query(sofrito, "SELECT DISTINCT count(*) FROM jobs GROUP BY run") == [(2500,)]
    # Under fifo, a short job waits for a whole long one.
    assert fifo["capacity"] < srpt["capacity"] / 10


def test_a_length_given_by_the_user_is_kept_and_flagged(sofrito, server):
    done = sofrito(*server, "--slo=p99.9<5ms", "--set=jobs=300", "--seeds=2")
    assert "p99.9<5ms rests on 300 jobs in each run, where 10000 would be enough" in done.stderr


def test_an_overlaid_trace_is_judged_by_the_jobs_that_it_has_at_its_capacity(sofrito, server):
    write(sofrito, "log.csv", "arrival_ms\n" + "".join(f"{50 * i}\n" for i in range(20)))
    keys = ("arrivals=log.csv", "rescale=overlay", "rate=", "jobs=")
    done = sofrito(*server, "--slo=p50<5ms", "--seeds=2", "--json", *(f"--set={k}" for k in keys))
    (found,) = json.loads(done.stdout)
    assert found["jobs"] == pytest.approx(found["capacity"], abs=3)  # the log covers a second
    assert "rests on" not in done.stderr


def test_a_repeated_search_runs_nothing(sofrito, server):
    first = sofrito(*server, "--slo=p90<3ms", "--seeds=2").stdout
    runs = column(sofrito, "SELECT id FROM runs")
    assert sofrito(*server, "--slo=p90<3ms", "--seeds=2").stdout == first
    assert column(sofrito, "SELECT id FROM runs") == runs


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give an objective"),
        (["--slo=p99"], "in quotes"),
        (["--slo=p99<5"], "not a duration"),
        (["--slo=p101<5ms"], "a percentile such as"),
        (["--slo=median<5ms"], "a percentile such as"),
        (["--slo=m.2.p99<5ms"], 'did you mean "m.1"'),
        (["--slo=p99.9999999<5ms"], "lower percentile"),
        (["--slo=p99<5ms", "--seeds=1"], "--seeds 2"),
        (["--slo=p99<5ms", "--vary=rate=1,2"], "varies the rate itself"),
        (["--slo=p99<5ms", "--set=arrivals=closed", "--set=rate="], "no rate to search"),
    ],
)
def test_a_search_that_cannot_work_is_refused(sofrito, server, arguments, message):
    assert message in sofrito(*server, *arguments, status=2).stderr


def test_a_trace_is_rescaled(sofrito, server):
    # Pairs at equal gaps: no job takes over 2 ms until a pair meets the last, at 1,000 jobs/s.
    write(sofrito, "pairs.csv", "arrival_ms\n" + "".join(f"{i // 2 * 10}\n" for i in range(2000)))
    done = sofrito(
        *server, "--slo=max<=2ms", "--set=arrivals=pairs.csv", "--set=jobs=", "--seeds=2", "--json"
    )
    assert json.loads(done.stdout)[0]["capacity"] == pytest.approx(1000, rel=0.025)


def test_a_job_that_is_dropped_counts_as_late(sofrito, server):
    dropping = """
        #include <sofrito/policy.h>
        static sf_decision pick(void *state, const sf_host *host) {
            (void)state;
            const sf_job *job = sf_best(host, SF_ANY_MODEL);
            return (sf_decision){job->id % 20 ? SF_DISPATCH : SF_DROP, 0, job};
        }
        SF_POLICY(dropping, .summary = "drops one job in twenty", .pick = pick)
    """
    policy = "--policy=./" + write(sofrito, "dropping.c", dropping)
    arguments = ("capacity", "server.ini", policy, "--seeds=2", "--set=jobs=200")
    assert sofrito.json(*arguments, "--slo=p90<5ms")[0]["capacity"] > 0
    assert "none" in sofrito(*arguments, "--slo=p99<5ms", status=3).stdout
    assert column(sofrito, "SELECT min(rate) FROM runs")[0] > 0.4  # a load of 0.04%
