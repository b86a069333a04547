"""Another server's log as a run, and step costs fitted to it."""

import json

import pytest
from running import column, query, write
from token_models import COSTS, WORKLOAD, prepare, step_ms

TIMES = "SELECT outcome, arrival_ns / 1e6, first_step_ns / 1e6, finish_ns / 1e6 FROM jobs"
EXPECTED = [("done", 0, 30, 70), ("done", 500, 520, 520), ("failed", 750, None, 750)]
BENCHMARK = {
    "input_lens": [100, 50, 9],
    "output_lens": [3, 1, 0],
    "ttfts": [0.03, 0.02, 0.0],
    "itls": [[0.015, 2.5e-2], [], []],
    "errors": ["", "", "timeout"],
}
EPOCH_US = 1_700_000_000_000_000
LOGS = {
    "delays": "arrival_ms,input_lens,output_lens,TTFT (ms),latency_s\n"
    "500,50,1,20,0.02\n0,100,3,30,0.07\n750,9,0,,\n",
    "clock": "\n".join(
        json.dumps(
            {"arrival_us": EPOCH_US + at, "input_lens": 9, "output_lens": 3}
            | ({"first_token_us": EPOCH_US + first, "finish_us": EPOCH_US + end} if end else {})
        )
        for at, first, end in [(0, 30000, 70000), (500000, 520000, 520000), (750000, 0, 0)]
    ),
    "vllm": json.dumps(BENCHMARK | {"start_times": [4000.25, 4000.75, 4001.0]}),
}


def import_log(sofrito, text, **options):
    write(sofrito, "costs.csv", COSTS)
    workload = WORKLOAD.replace("= prompt", "= input_lens").replace("= output", "= output_lens")
    log, workload = write(sofrito, "server.log", text), write(sofrito, "w.ini", workload)
    return sofrito("import-run", log, "--workload", workload, **options)


@pytest.mark.parametrize("form", LOGS)
def test_each_form_of_log_gives_the_same_jobs(sofrito, form):
    import_log(sofrito, LOGS[form])
    assert query(sofrito, TIMES) == EXPECTED
    assert column(sofrito, "SELECT execution FROM runs") == ["imported"]


def test_a_benchmark_without_start_times_arrives_at_its_rate_with_a_warning(sofrito):
    result = {key: value * 300 for key, value in BENCHMARK.items()}
    done = import_log(sofrito, json.dumps(result | {"request_rate": 50}))
    assert "no start_times" in done.stderr
    assert column(sofrito, "SELECT rate FROM runs") == [pytest.approx(50, rel=0.1)]
    import_log(sofrito, json.dumps(result | {"request_rate": float("inf")}))
    assert column(sofrito, "SELECT DISTINCT arrival_ns FROM jobs WHERE run = 2") == [0]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("\n0,9,2", "no request has an end"),
        (",finish_ms\n0,9,2,5\n100,9,2,50", "request 2 does not arrive, have its first token"),
        (",finish_ms\n0,9,2,soon", "server.log:2: finish_ms"),
    ],
)
def test_a_log_without_sound_times_is_refused_and_stores_nothing(sofrito, rows, message):
    done = import_log(sofrito, "arrival_ms,input_lens,output_lens" + rows, status=2)
    assert message in done.stderr and not (sofrito.folder / "sofrito.db").exists()


def test_compare_sets_a_simulation_under_any_policy_beside_the_log(sofrito):
    prepare(sofrito)
    simulated = step_ms(100) + step_ms(1)
    request = {"arrival_ms": 0, "prompt": 100, "output": 2, "ttft_ms": 22, "latency_ms": 42}
    write(sofrito, "log.jsonl", json.dumps(request))
    sofrito("import-run", "log.jsonl", "--workload", "w.ini")
    sofrito("run", "w.ini", "--policy", "streams", "--device", "ideal")
    (pair,) = sofrito.json("compare")["pairs"]
    assert pair["mean_us"]["error_percent"] == pytest.approx(100 * (simulated / 42 - 1))


def test_a_fit_finds_the_factors_by_which_a_server_is_slower(sofrito):
    requests = [(40 * i, 100 + 397 * i % 1900, 2 + i % 9) for i in range(60)]
    run = prepare(sofrito, *requests)
    header, *rows = COSTS.splitlines()
    slower = [header]
    for row in rows:
        counts, ms = row.rsplit(",", 1)
        slower.append(f"{counts},{1.2 * step_ms(1) + 1.4 * (float(ms) - step_ms(1))}")
    write(sofrito, "true.csv", "\n".join(slower))
    truth = sofrito.json("run", *run, "--set", "chat.step_costs=true.csv")
    times = query(sofrito, "SELECT first_step_ns, finish_ns FROM jobs")
    lines = [",".join(map(str, (*a, *b))) for a, b in zip(requests, times, strict=True)]
    write(sofrito, "a.csv", "\n".join(["arrival_ms,prompt,output,first_step_ns,finish_ns", *lines]))

    fit = sofrito.json("fit-costs", "a.csv", "--workload", *run, "--first", 30, "-o", "fitted.csv")
    assert fit["factors"]["fixed"] == pytest.approx(1.2, rel=0.03)
    assert fit["factors"]["tokens"] == pytest.approx(1.4, rel=0.03)
    assert fit["held_out"]["jobs"] == 30
    assert fit["held_out"]["error_percent_before"]["latency"] < -20
    fitted = sofrito.json("run", *run, "--set", "chat.step_costs=fitted.csv")
    assert fitted["latency_us"]["mean"] == pytest.approx(truth["latency_us"]["mean"], rel=0.03)


def test_a_recorded_vllm_server_is_predicted_from_its_step_costs(sofrito, shared):
    folder = shared / "public" / "vllm" / "llama8b_rtx4090"
    keys = f"""[model chat]
        arrivals = {folder}/requests.jsonl.gz
        step_costs = {folder}/step_costs.csv
        prompt_tokens = input_length
        output_tokens = output_length
        prefix_hashes = hash_ids
        prefix_block = 16
        kv_tokens = 41408"""
    sofrito("run", write(sofrito, "w.ini", keys), "--policy", "fifo", "--log", "jobs")
    sofrito("import-run", folder / "requests.jsonl.gz", "--workload", "w.ini")
    assert abs(sofrito.json("compare")["pairs"][0]["mean_us"]["error_percent"]) < 4


def test_a_log_that_the_workload_cuts_short_says_so(sofrito):
    import_log(sofrito, LOGS["vllm"])
    done = sofrito("import-run", "server.log", "--workload", "w.ini", "--set", "jobs=2")
    assert "only 2 of the log's 3 requests" in done.stderr
