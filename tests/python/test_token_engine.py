"""Real token models on the CPU, in float32, fed by the dispatcher from a simulated run."""

import ctypes
import random
from ctypes import CFUNCTYPE, POINTER, c_int32, c_int64, c_size_t, c_void_p

import pytest
from conftest import PROGRAM

torch = pytest.importorskip("torch")
pytest.importorskip("transformers")

from support.causal_models import CROWDED, Texts, tiny  # noqa: E402
from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402
from torch.utils._pytree import tree_leaves  # noqa: E402

from sofrito import CaptureError, _causal_model  # noqa: E402
from sofrito._library import EngineRequest, Failure, StepSize, array  # noqa: E402
from sofrito._token_engine import Step, TokenEngine  # noqa: E402

# What a callback from C raises would otherwise be only a warning.
pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
FREE_BYTES = 200 << 20


def flash_attention(q, k, v, q_bounds, k_starts, max_q, max_k, dropout, causal, debug, **keywords):
    """As mha_varlen_fwd. Rows that no sequence covers are left as garbage there, and NaN here."""
    lengths, sequences = keywords["seqused_k"], len(q_bounds) - 1
    assert {*keywords} <= {"scale", "seqused_k"} and dropout == 0 and not debug
    assert q.dtype == k.dtype == v.dtype and k.shape == v.shape and q.dim() == k.dim() == 3
    assert q.stride(2) == k.stride(2) == v.stride(2) == 1 and q.shape[1] % k.shape[1] == 0
    assert q.shape[2] == k.shape[2] <= 256 and q.shape[2] % 8 == 0
    assert all(x.dtype == torch.int32 and x.is_contiguous() for x in (q_bounds, k_starts, lengths))
    assert sequences > 0 and k_starts.shape == (sequences + 1,) and lengths.shape == (sequences,)
    assert max_q > 1 or len(q) == sequences
    out, bounds = torch.full_like(q, torch.nan), q_bounds.tolist()
    for first, end, start, length in zip(
        bounds, bounds[1:], k_starts.tolist(), lengths.tolist(), strict=False
    ):
        assert 0 <= first <= end <= min(first + max_q, len(q))
        assert 0 <= length <= max_k and 0 <= start <= len(k) - length
        if first == end or length == 0:
            out[first:end] = 0
            continue
        seen = torch.ones(end - first, length, dtype=torch.bool)
        out[first:end] = torch.nn.functional.scaled_dot_product_attention(
            *(x.transpose(0, 1) for x in (q[first:end], k[start:][:length], v[start:][:length])),
            attn_mask=seen.tril(length - (end - first)) if causal else seen,
            scale=keywords.get("scale"),
            enable_gqa=True,
        ).transpose(0, 1)
    assert q[bounds[0] : bounds[-1]].isfinite().all()
    return out, *[torch.empty(0)] * 4


kernels = torch.library.Library("aten", "IMPL")
kernels.impl("_flash_attention_forward", flash_attention, "CPU")


@pytest.fixture(autouse=True)
def float32(monkeypatch):
    torch.manual_seed(0)
    torch.set_num_threads(1)
    monkeypatch.setattr(_causal_model, "TYPES", (*_causal_model.TYPES, torch.float32))
    with torch.no_grad():
        yield


# These mirror tests/support/fed_tokens.h.
Open = CFUNCTYPE(c_void_p, POINTER(EngineRequest))
TakeStep = CFUNCTYPE(None, c_int32, c_int32, POINTER(c_int64 * 3), c_size_t)


class FedModel(ctypes.Structure):
    _fields_ = [("open", Open), ("step", TakeStep)]


class Counts(ctypes.Structure):
    _fields_ = [(x, c_int64) for x in ("done", "dropped", "rejected", "preemptions", "mixed_steps")]


class Fed:
    """Runs a burst of jobs, given as their prompts' and outputs' lengths."""

    def __init__(self, folder, model, keys, jobs, policy="fifo", cache=None):
        self.model, self.cache = model.eval(), cache
        self.texts, self.counts, self.moves = Texts(), Counts(), 0
        workload, failure = folder / "chat.ini", Failure()
        lines = "".join(f"{key} = {value}\n" for key, value in keys.items())
        workload.write_text(f"[model chat]\ntorch = no:where\nrate = 1\n{lines}")
        feed = ctypes.CDLL(PROGRAM.parent / "tests" / "libfed_tokens.so").feed_tokens
        feed.restype = ctypes.c_bool
        assert feed(
            *(bytes(workload), policy.encode()),
            ctypes.byref(FedModel(Open(self.open), TakeStep(self.step))),
            *(array(c_int64 * 4, [(0, *job, 0) for job in jobs]), c_size_t(len(jobs))),
            *(ctypes.byref(self.counts), ctypes.byref(failure)),
        ), failure.message

    def open(self, request):
        self.engine = TokenEngine(self.model, request.contents, FREE_BYTES, self.cache)
        self.engine.view.finished = self.texts.callback
        self.engine.cache.fill_(torch.nan)
        return ctypes.addressof(self.engine.view)

    def step(self, size, rows, moves, move_count):
        view, step = self.engine.view, self.engine.steps[size]
        self.moves += move_count
        for source, to, tokens in moves[:move_count]:
            for plane in range(view.planes):
                start, unit = view.cache + plane * view.plane_bytes, view.token_bytes
                ctypes.memmove(start + to * unit, start + source * unit, tokens * unit)
        ctypes.memmove(step.buffer.data_ptr(), view.inputs, step.buffer.nbytes)
        chosen = step()
        ctypes.memmove(view.outputs, chosen.data_ptr(), chosen.nbytes)

    def assert_as_generate(self):
        assert len(self.texts) == self.counts.done > 0
        self.model.generation_config.eos_token_id = None
        for prompt, output in self.texts.values():
            ids = torch.tensor([prompt])
            expected = self.model.generate(
                ids,
                attention_mask=torch.ones_like(ids),
                do_sample=False,
                max_new_tokens=len(output),
            )
            assert output == expected[0, len(prompt) :].tolist()


def drawn(count, longest_prompt, longest_output):
    draw = random.Random(3).randint
    return [(draw(1, longest_prompt), draw(1, longest_output)) for _ in range(count)]


@pytest.mark.parametrize(
    ("family", "settings", "policy"),
    [
        ("llama", {}, "fifo"),
        ("llama", {"num_key_value_heads": 4}, "kbk"),
        ("qwen2", {}, "least-work"),
        ("qwen3", {"head_dim": 32}, "srpt"),
    ],
)
def test_greedy_tokens_are_those_of_generate(tmp_path, family, settings, policy):
    run = Fed(tmp_path, tiny(family, **settings), CROWDED, drawn(12, 330, 70), policy)
    assert run.counts.done == 12
    assert min(run.counts.preemptions, run.counts.mixed_steps, run.moves) > 0
    run.assert_as_generate()


def test_a_trained_models_tokens_are_those_of_generate(tmp_path):
    from transformers import AutoModelForCausalLM

    try:
        name = "HuggingFaceTB/SmolLM2-135M-Instruct"
        model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    except OSError:
        pytest.skip("SmolLM2 cannot be downloaded")
    keys = CROWDED | {"prompt_tokens": 20, "kv_tokens": 88, "max_batch_tokens": 24}
    run = Fed(tmp_path, model, keys, [(11, 14), (12, 14), (38, 14), (17, 14), (25, 14)])
    assert run.counts.done == 5 and run.counts.preemptions > 0 and run.counts.mixed_steps > 0
    run.assert_as_generate()


def test_a_cache_is_reused_if_it_is_large_enough(tmp_path):
    model, jobs = tiny("llama"), drawn(4, 330, 5)
    cache = Fed(tmp_path, model, CROWDED, jobs).engine.cache
    for kv_tokens in (400, 900):
        run = Fed(tmp_path, model, CROWDED | {"kv_tokens": kv_tokens}, jobs, cache=cache)
        assert (run.engine.cache is cache) == (kv_tokens == 400)
        run.assert_as_generate()


def test_a_job_longer_than_the_models_positions_is_rejected(tmp_path):
    model = tiny("llama", max_position_embeddings=200)
    run = Fed(tmp_path, model, CROWDED, [(190, 12), (190, 11)])
    assert (run.counts.rejected, list(run.texts)) == (1, [1])


def test_a_sliding_window_is_served_where_no_job_outgrows_it(tmp_path):
    model = tiny("mistral", sliding_window=16)
    Fed(tmp_path, model, CROWDED | {"max_context": 16}, [(9, 8)] * 3).assert_as_generate()


class OnlyOnDevice(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        tensors = [x for x in tree_leaves((args, kwargs, result)) if isinstance(x, torch.Tensor)]
        assert all(x.is_meta for x in tensors) and operation != torch.ops.aten.lift_fresh.default
        return result


@pytest.mark.parametrize("family", ["llama", "qwen2", "qwen3"])
@pytest.mark.parametrize("size", [StepSize(4, 4, 0), StepSize(256, 4, 7)])
def test_a_step_needs_nothing_from_the_host(family, size):
    """A CUDA graph could not hold that. Tensors on the meta device cannot be read."""
    model = tiny(family).eval().to("meta", torch.bfloat16)
    step = Step(model, torch.empty(4, 900, 2, 16, dtype=torch.bfloat16, device="meta"), 500, size)
    with OnlyOnDevice():
        chosen = step()
    assert (chosen.shape, chosen.dtype) == ((4,), torch.int64)


def request(**limits):
    return EngineRequest(kv_block=16, size_count=1, sizes=(StepSize(8, 2, 3),), **limits)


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
        (lambda: tiny("mistral", sliding_window=16), "sliding window; set max_context = 16"),
        (lambda: tiny("bloom"), "does not let its attention be replaced"),
        (lambda: tiny("llama", **DYNAMIC), "dynamic rotary embeddings"),
        (lambda: tiny("llama", head_dim=12), "same multiple of 8"),
        (lambda: tiny("llama").double(), "load it with dtype=torch.bfloat16"),
        (lambda: tiny("llama").model, "causal language model, not a LlamaModel"),
    ],
)
def test_a_model_that_cannot_be_served_is_refused_with_the_reason(build, reason):
    with pytest.raises(CaptureError) as refusal:
        TokenEngine(build(), request(), FREE_BYTES)
    assert reason in str(refusal.value)


def test_a_context_past_the_models_positions_is_refused():
    with pytest.raises(CaptureError, match="it has 2048 positions"):
        TokenEngine(tiny("llama"), request(max_context=5000), FREE_BYTES)


def test_the_cache_takes_three_quarters_of_the_free_memory_or_what_jobs_can_use():
    model, free_bytes = tiny("llama"), 1 << 20
    engine = TokenEngine(model, request(), free_bytes)
    assert engine.cache.nbytes == pytest.approx(0.75 * free_bytes, rel=0.002)
    with pytest.raises(CaptureError, match=f"lower kv_tokens to about {engine.view.kv_tokens}$"):
        TokenEngine(model, request(kv_tokens=10**8), free_bytes)
    assert TokenEngine(model, request(max_context=100), free_bytes).view.kv_tokens == 2 * 112
