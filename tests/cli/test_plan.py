"""sofrito plan."""

import json
import signal

import pytest
from running import column, query, started, wait_for, write

# On `ideal`, a job fills the GPU for 1 ms. Evenly spaced jobs then never wait if there are as many
# GPUs as jobs in a millisecond, and wait without end if there are fewer.
STEADY = """
[workload]
arrivals = uniform
rate = 2500
jobs = 300

[model a]
blocks = 1056
block_time = 1ms
max_batch = 1
replicas = 1
"""

# A short job that waits behind a whole long one misses 1 ms, and one that waits for a slice does
# not. Together they fill half a GPU.
PAIR = """
[workload]
arrivals = poisson
rate = 1000
jobs = 1500

[model short]
profile = short.csv
share = 0.85
max_batch = 1

[model long]
kernels = 30
blocks = 1056
block_time = 100us
share = 0.15
max_batch = 1
"""
SHORT = "kind,duration_ns,blocks,threads,registers,shared_bytes\nkernel,100000,1056,256,32,0\n"
IDEAL = ("--device", "ideal", "--seeds", "2")
TIGHT = ("--slo", "short.p95<500us", "--slo", "long.mean<20ms")


@pytest.fixture
def pair(sofrito):
    write(sofrito, "short.csv", SHORT)
    return write(sofrito, "pair.ini", PAIR)


def test_steady_traffic_needs_its_load_rounded_up(sofrito):
    plan = sofrito.json("plan", write(sofrito, "w.ini", STEADY), *IDEAL, "--slo", "max<1.01ms")
    assert (plan["gpus"], plan["streams_gpus"], plan["dedicated_gpus"]) == (3, 3, 3)
    assert plan["limited_by"] == "max<1.01ms"
    # Three GPUs bear 3000 jobs/s, which is 20% more, and the search is good to 4%.
    assert 1.2 / 1.04 <= 1 + plan["headroom"] <= 1.2


def test_the_written_plan_passes_from_another_folder_with_any_seed_of_its_check(sofrito, pair):
    (sofrito.folder / "plans").mkdir()
    plan = sofrito.json("plan", pair, *IDEAL, *TIGHT, "-o", "plans/p.ini")
    assert (plan["gpus"], plan["dedicated_gpus"]) == (1, 2)
    assert plan["streams_gpus"] > plan["priorities_gpus"] == 1
    assert (sofrito.folder / "plans" / "p.ini").read_text() == plan["workload_text"]
    checked = query(sofrito, "SELECT seed, pairing FROM runs JOIN experiments e ON run = id"
                             " WHERE e.experiment = '1' ORDER BY seed")  # fmt: skip
    assert [seed for seed, _ in checked] == [1, 2, 3]
    for seed, pairing in checked:
        run = sofrito.json("run", "plans/p.ini", "--device", "ideal", *TIGHT, f"--set=seed={seed}")
        assert run["policy"] == plan["policy"]
        assert column(sofrito, f"SELECT pairing FROM runs WHERE id = {run['run']}") == [pairing]

    sofrito("report", "--experiment", "1", "--html", "page.html")
    page = (sofrito.folder / "page.html").read_text()
    assert page.index("1 GPU meets the objectives") < page.index("[model short]")


def test_a_limit_on_each_token_does_not_put_a_language_model_first(sofrito):
    """Its steps fill the GPU without a pause, so nothing below it would run."""
    workload = """
        [workload]
        duration = 4s
        [model chat]
        rate = 25
        step_costs = llama3_8b
        prompt_tokens = 16
        output_tokens = 10
        kv_tokens = 10000
        [model tag]
        rate = 25
        kernels = 400
        blocks = 1056
        block_time = 5us
        max_batch = 1
    """
    objectives = ("--slo=chat.tpot.mean<12ms", "--slo=tag.mean<25ms")
    plan = sofrito.json("plan", write(sofrito, "w.ini", workload), "--seeds=1", *objectives)
    assert plan["priorities_gpus"] == 1


def test_what_the_user_fixed_stays_fixed(sofrito, pair):
    fixed = ("--policy", "fifo", "--set", "long.on=1", "--set", "short.replicas=3")
    plan = sofrito.json("plan", pair, *IDEAL, *TIGHT, *fixed)
    short, long = plan["models"]["short"], plan["models"]["long"]
    assert (plan["gpus"], plan["policy"], long["on"]) == (2, "fifo", [1])
    assert (short["replicas"], short["max_batch"], long["max_batch"]) == (3, 1, 1)


def test_models_that_do_not_fit_together_go_apart(sofrito, pair):
    plan = sofrito.json("plan", pair, *IDEAL, "--slo", "mean<1s", "--set", "*.weights=100GB")
    assert sorted(model["on"] for model in plan["models"].values()) == [[0], [1]]


def test_batching_is_chosen_where_it_saves_gpus(sofrito):
    small = STEADY.replace("blocks = 1056", "blocks = 33").replace("max_batch = 1\n", "")
    plan = sofrito.json("plan", write(sofrito, "w.ini", small), *IDEAL, "--slo", "max<3ms")
    assert plan["gpus"] == 1
    assert plan["models"]["a"]["max_batch"] >= 3


def test_a_run_that_is_too_short_for_a_percentile_is_lengthened(sofrito):
    asked = ("plan", write(sofrito, "w.ini", STEADY), *IDEAL, "--slo", "p99<2ms")
    assert "jobs = 1200 " in sofrito.json(*asked)["workload_text"]
    assert "needs 1000 jobs, and has 300" in sofrito(*asked, "--set=jobs=300", status=3).stdout


def test_an_objective_below_a_jobs_own_time_has_no_plan(sofrito):
    asked = ("plan", write(sofrito, "w.ini", STEADY), *IDEAL, "--slo", "mean<900us")
    said = sofrito(*asked, "-o", "p.ini", status=3).stdout
    assert "No number of GPUs will do: mean<900us" in said
    assert 'A job of "a" takes 1 ms with a GPU to itself' in said
    assert not (sofrito.folder / "p.ini").exists()
    assert json.loads(sofrito(*asked, "--json", status=3).stdout)["gpus"] is None


def test_too_few_fixed_gpus_have_no_plan(sofrito):
    workload = write(sofrito, "w.ini", STEADY)
    said = sofrito("plan", workload, *IDEAL, "--slo=max<2ms", "--set=gpus=2", status=3).stdout
    assert "on the 2 GPUs that the workload fixes" in said
    assert "needs 3 GPUs" in said


def test_a_killed_search_resumes_to_the_same_plan_on_any_cores(sofrito, pair):
    asked = ("plan", pair, *IDEAL, *TIGHT)
    whole = sofrito.json(*asked, "--db", "whole.db", "--workers", "3")

    def has_runs():
        done = (sofrito.folder / "sofrito.db").exists() and query(sofrito, "PRAGMA user_version")
        return done and done[0][0] and column(sofrito, "SELECT count(*) FROM runs")[0] >= 2

    with started(sofrito, *asked, "--workers", "1") as process:
        wait_for(has_runs)
        process.send_signal(signal.SIGKILL)
    assert sofrito.json(*asked, "--workers", "1") == whole
    identities = column(sofrito, "SELECT identity FROM runs")
    assert len(identities) == len(set(identities))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "give an objective"),
        (("--slo", "b.p99<1ms"), 'no model "b"'),
        (("--slo", "p99<1ms", "--backend", "gpu"), "a plan is simulated"),
        (("--slo", "p99<1ms", "-o", "w.ini"), "would replace the workload"),
        (("--slo", "p99<1ms", "-o", "absent/p.ini"), "cannot write"),
        (("--slo", "p99<1ms", "--set", "a.weights=200GB"), "of memory"),
    ],
)
def test_bad_input_is_refused_before_any_run(sofrito, arguments, message):
    refusal = sofrito("plan", write(sofrito, "w.ini", STEADY), *arguments, status=2).stderr
    assert message in refusal
