"""Several GPUs behind a router."""

import json
from collections import Counter

import pytest
from running import column, query, write

QUEUES = """
[workload]
arrivals = poisson
rate = 12000
jobs = 600
gpus = 3

[model short]
block_time = 100us

[model long]
block_time = 300us
"""
SERVICE_NS = {"short": 100_000, "long": 300_000}
FIFO = ("--device", "ideal", "--policy", "fifo")


def jobs_of(sofrito, *arguments, columns="job, model, gpu_index, arrival_ns, finish_ns"):
    run = sofrito.json("run", *arguments)["run"]
    rows = query(sofrito, f"SELECT {columns} FROM jobs WHERE run = {run} ORDER BY job")
    return [tuple(row) for row in rows]


def sets(*keys):
    return [f"--set={key}" for key in keys]


@pytest.mark.parametrize("gpus", [2, 3, 7])
def test_round_robin_is_so_many_plain_queues(sofrito, gpus):
    workload = write(sofrito, "w.ini", QUEUES)
    jobs = jobs_of(sofrito, workload, *FIFO, *sets("route=round-robin", f"gpus={gpus}"))
    assert [job[0] for job in jobs] == list(range(600))
    free_ns = [0] * gpus
    for job, model, gpu, arrival_ns, finish_ns in jobs:
        assert gpu == job % gpus
        free_ns[gpu] = max(free_ns[gpu], arrival_ns) + SERVICE_NS[model]
        assert finish_ns == free_ns[gpu]


@pytest.mark.parametrize("keys", [(), ("arrivals=uniform", "rate=10000"), ("long.on=1-2",)])
def test_least_loaded_takes_a_gpu_with_the_fewest_unfinished_jobs(sofrito, keys):
    jobs = jobs_of(sofrito, write(sofrito, "w.ini", QUEUES), *FIFO, *sets(*keys))
    finishes = [[], [], []]
    for _, model, gpu, arrival_ns, finish_ns in jobs:
        holders = [1, 2] if model == "long" and "long.on=1-2" in keys else [0, 1, 2]
        loads = {i: sum(end > arrival_ns for end in finishes[i]) for i in holders}
        assert loads[gpu] == min(loads.values())
        assert finish_ns == max([arrival_ns, *finishes[gpu]]) + SERVICE_NS[model]
        finishes[gpu].append(finish_ns)


def test_random_spreads_evenly_and_follows_the_seed(sofrito):
    workload = write(sofrito, "w.ini", QUEUES)
    first, again, other = (
        jobs_of(sofrito, workload, *FIFO, *sets("route=random", seed), columns="gpu_index")
        for seed in ("seed=1", "seed=1", "seed=2")
    )
    assert first == again != other
    # 200 each, with a standard deviation of 11.5.
    assert all(150 < count < 250 for count in Counter(first).values())


def test_a_closed_loop_keeps_its_clients_busy_across_gpus(sofrito):
    keys = sets("arrivals=closed", "clients=5", "rate=")
    jobs = jobs_of(sofrito, write(sofrito, "w.ini", QUEUES), *FIFO, *keys)
    assert [job[3] for job in jobs] == [0] * 5 + sorted(job[4] for job in jobs)[:-5]


def test_prefix_sends_a_conversation_to_the_gpu_that_holds_it(sofrito):
    turns = [
        {"timestamp": 2000 * i, "input_length": 1100, "hash_ids": [i % 4, 10 + i % 4, 100 + i]}
        for i in range(24)
    ]
    write(sofrito, "log.jsonl", "".join(json.dumps(turn) + "\n" for turn in turns))
    workload = write(
        sofrito,
        "w.ini",
        "[workload]\narrivals = log.jsonl\ngpus = 3\n[model chat]\nstep_costs = llama3_8b\n"
        "prompt_tokens = input_length\noutput_tokens = 4\nprefix_hashes = hash_ids\n"
        "kv_tokens = 100000\n",
    )
    gpus = [job[2] for job in jobs_of(sofrito, workload, "--set", "route=prefix")]
    assert gpus == gpus[:4] * 6
    assert set(gpus) == {0, 1, 2}
    gpus = [job[2] for job in jobs_of(sofrito, workload)]
    assert gpus != gpus[:4] * 6


def test_one_gpu_under_any_route_gives_the_rows_of_no_fleet(sofrito):
    plain = jobs_of(sofrito, "light", "--set=jobs=60")
    assert jobs_of(sofrito, "light", *sets("jobs=60", "gpus=1", "route=random", "*.on=0")) == plain
    assert len(set(column(sofrito, "SELECT pairing FROM runs"))) == 1


def test_one_gpus_share_shows_and_judges_only_the_models_that_it_holds(sofrito):
    keys = sets("duration=1s", "gpus=3", "*.on=1", "speech.on=0", "speech.rate=150")
    judged = ("services", *keys, "--slo=speech.mean<1s", "--slo=chat.ttft.p95<1ms")
    rows = [line.split() for line in sofrito("run", *judged, "--gpu-index=0").stdout.splitlines()]
    firsts = {row[0]: row[1] for row in rows if row}
    assert not {"chat", "embed", "vision", "all"} & set(firsts)
    assert (firsts["speech"], firsts["chat.ttft.p95<1ms"]) == ("150", "elsewhere")
    assert "ttft" not in sofrito("report", "--by-model").stdout
    sofrito("run", *judged, "--gpu-index=1", status=3)
    sofrito("report", "--all", "--html=page.html")


@pytest.mark.parametrize("policy", ["least-work", "mlfq", "streams"])
def test_each_gpu_run_alone_repeats_its_part_of_the_fleet(sofrito, policy):
    keys = sets("jobs=300", "gpus=3", "rate=25000", "resnet18.on=1", "resnet50.on=0,2")
    fleet = ("batched", "--policy", policy, *keys, *sets("sim.jitter=0.1", "*.batch_delay=200us"))
    whole = jobs_of(sofrito, *fleet)
    for gpu in range(3):
        share = jobs_of(sofrito, *fleet, "--gpu-index", gpu)
        assert share == [job for job in whole if job[2] == gpu] != []
    assert {job[2] for job in whole if job[1] == "resnet18"} == {1}
    mixed = "SELECT 1 FROM jobs WHERE run = 1 GROUP BY batch HAVING count(*) != min(batch_jobs)"
    assert query(sofrito, mixed) == []


def test_long_answers_at_the_end_of_a_short_run_are_no_overload(sofrito):
    keys = sets("rate=60", "jobs=300", "chat.output_tokens=lognormal(100, 0.8)")
    # A job alone takes about a second, so 100 GPUs hardly ever hold two each.
    assert not sofrito.json("run", "chat", *keys, "--set=gpus=100", "--log=jobs")["overloaded"]
    assert sofrito.json("run", "chat", *keys, "--log=jobs")["overloaded"]


def test_memory_is_checked_for_each_gpu(sofrito):
    heavy = (write(sofrito, "w.ini", QUEUES), *FIFO, "--set=*.weights=100GB")
    sofrito("run", *heavy, *sets("short.on=0", "long.on=1-2"))
    refusal = sofrito("run", *heavy, *sets("short.on=0-1", "long.on=1-2"), status=2).stderr
    assert "the models on GPU 1 need 200 GB" in refusal


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("gpus=1025", "1024"),
        ("gpus=0", "gpus"),
        ("long.on=3", "there is no GPU 3"),
        ("long.on=2-1", "not a list of GPUs"),
        ("long.on=0,,1", "not a list of GPUs"),
        ("route=nearest", "least-loaded"),
        ("gpu_index=3", "there is no GPU 3"),
    ],
)
def test_a_bad_fleet_is_refused(sofrito, key, message):
    workload = write(sofrito, "w.ini", QUEUES)
    assert message in sofrito("run", workload, "--set", key, status=2).stderr


def test_a_live_fleet_is_refused_with_the_commands_for_its_gpus(sofrito):
    workload = write(sofrito, "my mix.ini", QUEUES)
    refusal = sofrito("run", workload, "--backend", "gpu", status=2).stderr
    for gpu in range(3):
        assert f"my mix.ini' --backend gpu --gpu-index {gpu}\n" in refusal


def test_the_report_and_the_export_show_each_gpu(sofrito):
    workload = write(sofrito, "w.ini", QUEUES)
    keys = sets("short.on=0", "long.on=1-2", "*.blocks=1056")
    report = sofrito.json("run", workload, *FIFO, *keys)
    counts = column(sofrito, "SELECT count(*) FROM jobs GROUP BY gpu_index")
    assert [gpu["jobs"] for gpu in report["gpus"]] == counts
    assert [gpu["models"] for gpu in report["gpus"]] == [["short"], ["long"], ["long"]]
    span_ns = column(sofrito, "SELECT max(finish_ns) - min(arrival_ns) FROM jobs")[0]
    assert report["gpus"][0]["gpu_busy"] == pytest.approx(counts[0] * 100_000 / span_ns)
    assert report["gpu_busy"] == pytest.approx(sum(g["gpu_busy"] for g in report["gpus"]) / 3)

    sofrito("export", "-o", "run.json")
    events = json.loads((sofrito.folder / "run.json").read_text())["traceEvents"]
    names = {e["pid"]: e["args"]["name"] for e in events if e["name"] == "process_name"}
    slices = Counter(names[e["pid"]] for e in events if e.get("cat") == "slice")
    assert slices == {f"GPU {gpu} streams": count for gpu, count in enumerate(counts)}


def test_a_server_asks_which_gpu_it_is(sofrito):
    workload = write(sofrito, "w.ini", QUEUES)
    refusal = sofrito("serve", workload, "--name", "x", "--backend", "sim", status=2).stderr
    assert "--gpu-index" in refusal


def test_the_workloads_policy_runs_unless_the_flag_names_another(sofrito):
    workload = write(sofrito, "w.ini", QUEUES.replace("gpus = 3", "policy = fifo:slots=2"))
    assert sofrito.json("run", workload)["policy"] == "fifo:slots=2"
    assert sofrito.json("sweep", workload)[0]["policy"] == "fifo:slots=2"
    assert sofrito.json("run", workload, "--policy", "srpt")["policy"] == "srpt"
    mistyped = write(sofrito, "bad.ini", QUEUES.replace("gpus = 3", "policy = fofi"))
    assert "bad.ini: policy" in sofrito("run", mistyped, status=2).stderr
