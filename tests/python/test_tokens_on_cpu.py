"""Real token models, from the command line to their tokens, with the CPU in the GPU's place."""

import contextlib
import csv
import importlib.util
import sqlite3
import sys

import pytest
from conftest import FAKES

if not all(map(importlib.util.find_spec, ("torch", "transformers"))):
    pytest.skip("needs PyTorch and Transformers", allow_module_level=True)
if not (FAKES / "libcupti.so").exists():
    pytest.skip("needs the CUDA Toolkit", allow_module_level=True)
if "torch" in sys.modules:
    pytest.skip("needs a process of its own", allow_module_level=True)

from support import cuda_on_cpu

# isort: split
import torch
from support.causal_models import CROWDED, Runner, smollm2, tiny, write_workload

SMALL = {"prompt_tokens": 9, "output_tokens": 3, "max_batch": 2, "max_batch_tokens": 8}


@pytest.fixture
def live(tmp_path, monkeypatch, capfd):
    torch.manual_seed(0)
    torch.set_num_threads(1)
    cuda_on_cpu.pretend(monkeypatch)
    yield Runner(tmp_path, monkeypatch, capfd)
    if cuda_on_cpu.failures:
        raise cuda_on_cpu.failures.pop(0)


def query(database, sql):
    with contextlib.closing(sqlite3.connect(database)) as connection:
        return connection.execute(sql).fetchall()


def assert_as_generate(model, texts, jobs):
    assert len(texts) == jobs
    model.generation_config.eos_token_id = None
    for prompt, output in texts.values():
        ids = torch.tensor([prompt])
        expected = model.generate(
            ids, attention_mask=torch.ones_like(ids), do_sample=False, max_new_tokens=len(output)
        )
        assert output == expected[0, len(prompt) :].tolist()


@pytest.mark.parametrize(
    ("family", "settings", "policy"),
    [
        ("llama", {}, "fifo"),
        ("llama", {"num_key_value_heads": 4}, "kbk"),
        ("qwen2", {}, "least-work"),
        ("qwen3", {"head_dim": 32}, "srpt"),
    ],
)
def test_greedy_tokens_are_those_of_generate(live, family, settings, policy):
    model = tiny(family, **settings)
    report = live("run", write_workload(live.folder, model, CROWDED), f"--policy={policy}")
    assert report["execution"] == "real"
    assert report["models"]["chat"]["preemptions"] > 0
    shared = "SELECT count(*) FROM token_steps WHERE decodes > 1 AND prefill_context > 0"
    assert query("sofrito.db", shared) != [(0,)]
    assert_as_generate(model, live.texts, 12)


def test_a_trained_models_tokens_are_those_of_generate(live):
    try:
        model = smollm2()
    except OSError:
        pytest.skip("SmolLM2 cannot be downloaded")
    keys = {"prompt_tokens": "uniform(10, 40)", "output_tokens": 14, "kv_tokens": 88}
    workload = write_workload(live.folder, model, CROWDED | keys | {"max_batch_tokens": 24})
    report = live("run", workload, "--policy=fifo", "--set=jobs=5")
    assert report["models"]["chat"]["preemptions"] > 0
    assert_as_generate(model, live.texts, 5)


def test_live_steps_are_the_simulated_ones(live, sofrito):
    workload = write_workload(live.folder, tiny("llama"), CROWDED | {"step_costs": "llama3_8b"})
    live("run", workload, "--policy=fifo", "--db=live.db")
    sofrito("run", workload, "--policy=fifo", "--db=sim.db")
    steps = "SELECT prefill_tokens, prefill_context, decodes, decode_context FROM token_steps"
    assert query("live.db", steps) == query("sim.db", steps)
    assert query("live.db", "SELECT pairing FROM runs") == query(
        "sim.db", "SELECT pairing FROM runs"
    )


def test_later_runs_reuse_the_model_under_any_limits(live):
    model = tiny("llama")
    workload = write_workload(live.folder, model, CROWDED)
    for change in ("seed=2", "seed=3", "chat.max_batch=3", "chat.kv_tokens=900", "chat.kv_tokens="):
        live("run", workload, "--set=jobs=4", "--set=chat.output_tokens=5", f"--set={change}")
        assert_as_generate(model, live.texts, 4)


def test_a_job_longer_than_the_models_positions_is_rejected(live):
    model = tiny("llama", max_position_embeddings=200)
    report = live("run", write_workload(live.folder, model, CROWDED))
    assert 0 < report["models"]["chat"]["rejected"] == 12 - len(live.texts)
    assert max(len(prompt) + len(output) for prompt, output in live.texts.values()) <= 201


def test_a_sliding_window_is_served_where_no_job_outgrows_it(live):
    model = tiny("mistral", sliding_window=16)
    workload = write_workload(live.folder, model, SMALL)
    assert "sliding window; set max_context = 16" in live("run", workload, status=2)
    live("run", workload, "--set=chat.max_context=16")
    assert_as_generate(model, live.texts, 12)


DYNAMIC = {"rope_parameters": {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4}}
EXPERTS = {"num_local_experts": 2, "num_experts_per_tok": 1}


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (lambda: tiny("gemma2"), "caps its attention scores"),
        (lambda: tiny("gpt_oss", **EXPERTS), "has attention sinks"),
        (lambda: tiny("mamba"), "state-space"),
        (lambda: tiny("lfm2", layer_types=["conv", "full_attention"]), "not full attention (conv)"),
        (lambda: tiny("qwen2", use_sliding_window=True, max_window_layers=1), "sliding window"),
        (lambda: tiny("bloom"), "does not let its attention be replaced"),
        (lambda: tiny("llama", **DYNAMIC), "dynamic rotary embeddings"),
        (lambda: tiny("llama", head_dim=12), "same multiple of 8"),
        (lambda: tiny("llama").double(), "load it with dtype=torch.bfloat16"),
        (lambda: tiny("llama").model, "causal language model, not a LlamaModel"),
    ],
)
def test_a_model_that_cannot_be_served_is_refused_with_the_reason(live, build, reason):
    remarks = live("run", write_workload(live.folder, build(), SMALL), status=2)
    assert "chat.ini:6" in remarks and reason in remarks


@pytest.mark.parametrize(
    ("key", "reason"),
    [
        ("kv_tokens=100000000", "lower kv_tokens to about 273"),
        ("max_context=5000", "it has 2048 positions"),
        ("max_context=5", "longer than its max_context of 5"),
        ("max_batch_tokens=100000", "at most 65536 tokens"),
    ],
)
def test_limits_that_cannot_be_had_are_refused(live, key, reason):
    workload = write_workload(live.folder, tiny("llama"), SMALL)
    assert reason in live("run", workload, f"--set=chat.{key}", status=2)


def test_a_prefix_cache_is_refused(live):
    (live.folder / "log.csv").write_text("arrival_s,ids\n0,1 2\n1,1 3\n")
    keys = SMALL | {"arrivals": "log.csv", "prefix_hashes": "ids"}
    workload = write_workload(live.folder, tiny("llama"), keys)
    workload.write_text(workload.read_text().replace("rate = inf\njobs = 12\n", ""))
    assert "a real model has no prefix cache" in live("run", workload, status=2)


def test_record_takes_each_size_through_steps_that_can_be_simulated(live, sofrito):
    workload = write_workload(live.folder, tiny("llama"), CROWDED | {"max_context": 400})
    assert "python3 -m sofrito record" in sofrito("run", workload, status=2).stderr
    live("record", workload, "--db=chat.db", "--step-costs=chat.csv")
    lines = (live.folder / "chat.csv").read_text().splitlines()
    assert lines[0] == "# recorded on: Fake GPU" and lines[1].startswith("# engine: Transformers")
    steps = [tuple(map(int, row[:4])) for row in csv.reader(lines[3:])]
    assert steps[: len(steps) // 2] == steps[len(steps) // 2 :]
    assert {(0, 0, 1, 25), (0, 0, 1, 399), (200, 0, 0, 0), (200, 200, 0, 0)} <= {*steps}
    assert any(prefill and context and decodes for prefill, context, decodes, _ in steps)
    assert query("chat.db", "SELECT sum(preemptions), max(steps) FROM jobs") == [(0, 1)]

    # The CPU's times mean nothing, so they are replaced.
    made_up = [f"{p},{c},{d},{held},{1000 + p + d + held / 100}" for p, c, d, held in steps]
    (live.folder / "chat.csv").write_text("\n".join([*lines[:3], *made_up]))
    sofrito("run", workload, "--set=chat.step_costs=chat.csv", "--set=chat.profile=chat.db")
    names = "SELECT name FROM profile_rows ORDER BY profile"
    assert query("sofrito.db", names) == query("chat.db", names)
    assert query("chat.db", names)[3:5] == [("decode.5",), ("prefill.32",)]
