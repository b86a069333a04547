"""Real token models on a GPU, against the same models run alone."""

import contextlib
import csv
import json
import sqlite3

import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("transformers")
if not torch.cuda.is_available():
    pytest.skip("there is no GPU", allow_module_level=True)

from support import causal_models  # noqa: E402
from support.causal_models import CROWDED, Texts, tiny  # noqa: E402

from sofrito._capture_tokens import CapturedTokens  # noqa: E402
from sofrito._command import call  # noqa: E402

WIDE = {"hidden_size": 256, "num_attention_heads": 8, "initializer_range": 0.08}


class Live:
    """Runs commands on chat.ini in this process, and keeps the jobs' tokens."""

    def __init__(self, capfd):
        self.capfd, self.texts = capfd, Texts()

    def write(self, model, keys):
        name = f"model{id(model)}"
        setattr(causal_models, name, model)
        with open("chat.ini", "w") as file:
            file.write("[workload]\nrate = inf\njobs = 12\nwarmup = 0\n[model chat]\n")
            file.write(f"torch = {causal_models.__name__}:{name}\n")
            file.writelines(f"{key} = {value}\n" for key, value in keys.items())

    def __call__(self, command, *arguments, status=0):
        self.texts.clear()
        flags = ["--backend=gpu", "--json", "--set=gpu.time_confined=no"]
        ended = call([command, "chat.ini", *flags, *arguments])
        output, remarks = self.capfd.readouterr()
        assert ended == status, remarks
        return json.loads(output) if status == 0 else remarks


@pytest.fixture
def live(tmp_path, monkeypatch, capfd):
    torch.manual_seed(0)
    runner, replicas = Live(capfd), CapturedTokens.replicas

    def watched(captured, *arguments):
        captured.engine.view.finished = runner.texts.callback
        return replicas(captured, *arguments)

    monkeypatch.setattr(CapturedTokens, "replicas", watched)
    monkeypatch.chdir(tmp_path)
    return runner


def query(database, sql):
    with contextlib.closing(sqlite3.connect(database)) as connection:
        return connection.execute(sql).fetchall()


def assert_greedy(model, texts, tolerance):
    """Rounding may swap two close logits, so each token is checked after the same earlier ones."""
    assert len(texts) == 12
    for prompt, output in texts.values():
        with torch.no_grad():
            ids = torch.tensor([prompt + output], device=model.device)
            logits = model(ids).logits[0, len(prompt) - 1 : -1].float()
        chosen = logits.gather(1, ids[0, len(prompt) :, None])[:, 0]
        assert ((logits.amax(1) - chosen) / logits.std(1)).max() < tolerance


@pytest.mark.parametrize(
    ("family", "settings", "flags"),
    [
        ("llama", {"head_dim": 128}, ["--policy=fifo"]),
        ("llama", {"head_dim": 64, "num_key_value_heads": 8}, ["--policy=kbk"]),
        (
            "qwen2",
            {"head_dim": 32},
            ["--policy=priority:grain=20us,depth=1", "--set=gpu.ahead=yes"],
        ),
        ("qwen3", {"head_dim": 128}, ["--policy=least-work", "--set=gpu.time_confined=yes"]),
    ],
)
def test_each_token_has_the_models_highest_logit(live, family, settings, flags):
    model = tiny(family, **WIDE | settings).half()
    live.write(model, CROWDED)
    report = live("run", *flags)
    assert report["execution"] == "real"
    assert report["models"]["chat"]["preemptions"] > 0
    assert_greedy(model, live.texts, 0.1)


def test_long_jobs_whose_attention_is_split_among_blocks(live):
    model = tiny("llama", **WIDE, head_dim=128, max_position_embeddings=8192).half()
    keys = {"prompt_tokens": "uniform(1000, 8000)", "output_tokens": 20, "max_batch": 8}
    live.write(model, keys)
    live("run", "--policy=fifo")
    assert_greedy(model, live.texts, 0.1)


def test_later_runs_reuse_the_model_under_any_limits(live):
    model = tiny("llama", **WIDE).half()
    live.write(model, CROWDED)
    for change in ("seed=2", "seed=3", "chat.max_batch=3", "chat.kv_tokens=900", "chat.kv_tokens="):
        live("run", f"--set={change}")
        assert_greedy(model, live.texts, 0.1)


def test_live_steps_are_the_simulated_ones(live, sofrito):
    live.write(tiny("llama").half(), CROWDED | {"step_costs": "llama3_8b"})
    live("run", "--policy=fifo", "--db=live.db")
    sofrito("run", "chat.ini", "--policy=fifo", "--db=sim.db")
    steps = "SELECT prefill_tokens, prefill_context, decodes, decode_context FROM token_steps"
    for sql in (steps, "SELECT pairing FROM runs"):
        assert query("live.db", sql) == query("sim.db", sql)


def test_a_refusal_names_its_place(live):
    live.write(tiny("llama"), CROWDED)
    remarks = live("run", status=2)
    assert "chat.ini:6" in remarks and "load it with dtype=torch.bfloat16" in remarks


def test_record_takes_each_size_through_steps_that_can_be_simulated(live, sofrito):
    live.write(tiny("llama").half(), CROWDED | {"max_context": 400})
    live("record", "--db=chat.db", "--step-costs=chat.csv")
    costs = sofrito.folder / "chat.csv"
    lines = costs.read_text().splitlines()
    assert lines[0].startswith("# recorded on: ") and lines[1].startswith("# engine: Transformers")
    steps = [tuple(map(int, row[:4])) for row in csv.reader(lines[3:])]
    assert steps[: len(steps) // 2] == steps[len(steps) // 2 :]
    assert {(0, 0, 1, 25), (0, 0, 1, 399), (200, 0, 0, 0), (200, 200, 0, 0)} <= {*steps}
    assert query("chat.db", "SELECT sum(preemptions), max(steps) FROM jobs") == [(0, 1)]

    # So small a model's times are mostly noise, so they are replaced.
    made_up = [f"{p},{c},{d},{held},{1000 + p + d + held / 100}" for p, c, d, held in steps]
    costs.write_text("\n".join([*lines[:3], *made_up]))
    sofrito("run", "chat.ini", "--set=chat.step_costs=chat.csv", "--set=chat.profile=chat.db")
    names = "SELECT name FROM profile_rows ORDER BY profile"
    assert query("sofrito.db", names) == query("chat.db", names)
    assert query("chat.db", names)[3:5] == [("decode.5",), ("prefill.32",)]
