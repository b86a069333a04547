"""Real token models on a GPU, against the same models run alone."""

import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("transformers")
if not torch.cuda.is_available():
    pytest.skip("there is no GPU", allow_module_level=True)

from support.causal_models import CROWDED, Runner, tiny, write_workload  # noqa: E402

WIDE = {"hidden_size": 256, "num_attention_heads": 8, "initializer_range": 0.08}


@pytest.fixture
def live(tmp_path, monkeypatch, capfd):
    torch.manual_seed(0)
    return Runner(tmp_path, monkeypatch, capfd)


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
    report = live("run", write_workload(live.folder, model, CROWDED), *flags)
    assert report["models"]["chat"]["preemptions"] > 0
    assert_greedy(model, live.texts, 0.1)


def test_long_jobs_whose_attention_is_split_among_blocks(live):
    model = tiny("llama", **WIDE, head_dim=128, max_position_embeddings=8192).half()
    keys = {"prompt_tokens": "uniform(1000, 8000)", "output_tokens": 20, "max_batch": 8}
    live("run", write_workload(live.folder, model, keys), "--policy=fifo")
    assert_greedy(model, live.texts, 0.1)
