"""Seeds at the ends of 64 bits, signals during set-up, and names with two spellings."""

import json
import signal

import pytest
from running import PAIR, column, policy, started, wait_for, write

LARGEST = 2**63 - 1


def seeds(sofrito, *arguments):
    sofrito("sweep", write(sofrito, "w.ini", PAIR), "--set", "jobs=2", *arguments)
    return column(sofrito, "SELECT seed FROM runs ORDER BY id")


@pytest.mark.parametrize("first", [-LARGEST - 1, 2**53, LARGEST - 2])
def test_seeds_are_exact_over_all_64_bits(sofrito, first):
    assert seeds(sofrito, "--vary", f"seed={first}..{first + 2}") == [first, first + 1, first + 2]


def test_counting_seeds_stops_at_the_largest(sofrito):
    keys = ("--set", f"seed={LARGEST - 1}", "--seeds")
    assert seeds(sofrito, *keys, "2") == [LARGEST - 1, LARGEST]
    assert "past the largest seed" in sofrito("sweep", "w.ini", *keys, "3", status=2).stderr


@pytest.mark.parametrize("command", ["run", "record"])
def test_one_sigterm_ends_a_set_up_that_would_never_end(sofrito, command):
    source = """
        #include <sofrito/policy.h>
        #include <stdio.h>
        #include <unistd.h>
        static const char *start(void *state, const sf_host *host) {
            (void)state, (void)host;
            fclose(fopen("started", "w"));
            for (;;) pause();
            return NULL;
        }
        SF_POLICY(slow, .start = start)
    """
    arguments = ("--backend", "sim", "--policy", write(sofrito, "slow.c", source))
    with started(sofrito, command, write(sofrito, "w.ini", PAIR), *arguments) as process:
        wait_for((sofrito.folder / "started").exists)
        process.terminate()
        assert process.wait(20) == -signal.SIGTERM


def test_a_policy_file_is_one_policy_under_any_path(sofrito):
    workload, path = write(sofrito, "w.ini", PAIR), policy(sofrito, "best", "")
    sofrito("sweep", workload, "--policy", "best.c", "--policy", path)
    sofrito("sweep", workload, "--policy", path)
    assert column(sofrito, "SELECT policy FROM runs") == ["best.c"]
    sofrito("run", workload, "--policy", str(sofrito.folder / "best.c"), "--set", "seed=2")
    assert [run["policy"] for run in sofrito.json("report", "--all")] == ["best.c", "best.c"]


@pytest.mark.parametrize("length", ["jobs=12", "duration=12s"])
def test_slowdown_is_one_on_an_idle_gpu_whatever_steps_are_drawn(sofrito, length):
    model = "[model a]\nkernels = 2\nblock_time = 50us\nsteps = geometric(20)"
    workload = write(sofrito, "w.ini", f"[workload]\narrivals = uniform\nrate = 1\n{model}")
    keys = ("--set", length, "--set", "warmup=3", "--seeds", "3")
    for run in sofrito.json("sweep", workload, "--policy", "fifo", *keys):
        assert run["models"]["a"]["slowdown"] == pytest.approx(1, abs=0.002)


@pytest.mark.parametrize("name", ["mps", "MIG", "triton"])
def test_another_system_s_name_points_to_the_table_of_baselines(sofrito, name):
    assert "docs/baselines.md" in sofrito("run", "light", "--policy", name, status=2).stderr


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        ("if (sf_model_of(order->job)->max_batch > 1) order->action = SF_WAIT;", "stall"),
        ("if (host->device->partition_count) order->partition = 9;", "invalid_choice"),
    ],
)
def test_check_policy_finds_faults_that_need_batches_or_partitions(sofrito, body, fault):
    source = f"""
        #include <sofrito/policy.h>
        static void schedule(void *state, const sf_host *host, sf_order *order) {{
            (void)state, (void)host;
            {body}
        }}
        SF_POLICY(faulty, .schedule = schedule, .chooses_partitions = true)
    """
    spec = write(sofrito, "faulty.c", source)
    report = sofrito("check-policy", spec, "--seeds", "1", "--json", status=1).stdout
    assert json.loads(report)["findings"][fault]["workload"].endswith("batched.ini")
