"""Replaces the attention of an unmodified Hugging Face causal language model, or says why not.

All of a step's tokens go through the model as one row, and its attention comes here by way of the
interface that Transformers has for that.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import transformers

from ._errors import CaptureError

# What PyTorch's flash attention takes.
TYPES = (torch.float16, torch.bfloat16)
HEAD_UNIT, LARGEST_HEAD = 8, 256

# Keywords of an attention call that change its result.
UNSERVED = {
    "softcap": "caps its attention scores",
    "s_aux": "has attention sinks",
    "position_bias": "adds a bias to its attention scores",
    "attention_mask": "makes its own attention mask",
}


def forward(model: Any, attend: Callable[..., Any], ids: Any, positions: Any, kept: Any) -> Any:
    """The logits of the tokens at `kept`. `attend` takes and gives tokens × heads × head size."""

    def attention(module: Any, q: Any, k: Any, v: Any, attention_mask: Any, **keywords: Any) -> Any:
        keywords = {"is_causal": getattr(module, "is_causal", True), **keywords}
        q, k, v = (tensor[0].transpose(0, 1) for tensor in (q, k, v))
        return attend(q, k, v, attention_mask=attention_mask, **keywords)[None], None

    # Transformers makes no mask for a name that it has no kind of mask for.
    transformers.AttentionInterface.register("sofrito", attention)
    own = model.config._attn_implementation
    model.config._attn_implementation = "sofrito"
    try:
        return model(
            input_ids=ids[None], position_ids=positions[None], logits_to_keep=kept, use_cache=False
        ).logits[0]
    finally:
        model.config._attn_implementation = own


def refusal(reason: str) -> CaptureError:
    return CaptureError(f"it cannot be batched continuously: it {reason}")


def check_architecture(model: Any) -> None:
    if not isinstance(model, transformers.PreTrainedModel) or not model.can_generate():
        raise CaptureError(
            "a token model's function must return a Hugging Face causal language model, not a "
            f"{type(model).__name__}"
        )
    config = model.config.get_text_config()
    if model.config.is_encoder_decoder:
        raise refusal("has an encoder")
    kinds = set(getattr(config, "layer_types", None) or ()) - {
        "full_attention",
        "sliding_attention",
    }
    if kinds or model._is_stateful:
        named = f" ({', '.join(sorted(kinds))})" if kinds else ""
        raise refusal(f"has state-space or other layers that are not full attention{named}")
    keywords = inspect.signature(model.forward).parameters
    if not model.is_backend_compatible() or not {"position_ids", "logits_to_keep"} <= {*keywords}:
        raise refusal("does not let its attention be replaced through AttentionInterface")
    rope = getattr(config, "rope_parameters", None) or {}
    for kind in (
        each.get("rope_type") for each in [rope, *rope.values()] if isinstance(each, dict)
    ):
        if kind in ("dynamic", "longrope"):
            raise refusal(f"has {kind} rotary embeddings, which depend on a step's longest job")


@dataclass
class Attention:
    """What a model's layers ask of attention."""

    layers: int
    heads: tuple[int, int]  # of keys and values: how many, and their size
    dtype: Any
    window: int | None  # the narrowest that slides

    @property
    def token_bytes(self) -> int:
        return self.heads[0] * self.heads[1] * int(self.dtype.itemsize)


def probe(model: Any) -> Attention:
    """Runs one token through the model, and refuses attention that a step would get wrong."""
    calls: list[tuple[Any, ...]] = []
    windows = []

    def attend(q: Any, k: Any, v: Any, **keywords: Any) -> Any:
        for keyword, reason in UNSERVED.items():
            if keywords.get(keyword) is not None:
                raise refusal(reason)
        if keywords["is_causal"] is False:
            raise refusal("attends to later tokens")
        if k.shape != v.shape or k.shape[2] % HEAD_UNIT or k.shape[2] > LARGEST_HEAD:
            raise refusal(
                f"has keys of size {k.shape[2]} and values of size {v.shape[2]}, which must be the "
                f"same multiple of {HEAD_UNIT}, up to {LARGEST_HEAD}"
            )
        if v.dtype not in TYPES:
            raise refusal(f"computes in {v.dtype}; load it with dtype=torch.bfloat16")
        windows.append(keywords.get("sliding_window"))
        calls.append((tuple(k.shape[1:]), v.dtype))
        return torch.zeros_like(q)

    zero = torch.zeros(1, dtype=torch.int64, device=model.device)
    forward(model, attend, zero, zero, zero)
    config = model.config.get_text_config()
    if len(calls) < config.num_hidden_layers or len(set(calls)) > 1:
        raise refusal("does not have the same attention in every layer")
    # Some models give their window only to the mask.
    if "sliding_attention" in (getattr(config, "layer_types", None) or ["sliding_attention"]):
        windows.append(getattr(config, "sliding_window", None))
    return Attention(len(calls), calls[0][0], calls[0][1], min(filter(None, windows), default=None))


def longest_context(model: Any, attention: Attention, asked: int) -> int:
    """The most tokens that a job may hold, or 0 if nothing limits them."""
    positions = getattr(model.config.get_text_config(), "max_position_embeddings", 0)
    if 0 < positions < asked:
        raise CaptureError(f"it has {positions} positions; lower max_context to that")
    longest = asked or positions
    if attention.window and not 0 < longest <= attention.window:
        raise refusal(
            f"has a sliding window; set max_context = {attention.window}, so that no job is longer"
        )
    return longest
