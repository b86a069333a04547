"""The models of the examples `text`, `media` and `chat`, and two chains of matrix products.

A workload names one as `torch = zoo.py:NAME`. Each function gives a module with random float16
weights, and its inputs. The shipped profile of the same name was captured from it. The functions
llama3_* are for token models, and give only a Hugging Face model with random bfloat16 weights.
"""

from collections.abc import Callable
from typing import Any

import torch
import torchvision
import transformers

Built = tuple[Any, tuple[Any, ...]]


def _in_half(build: Callable[[], Any]) -> Any:
    with torch.device("cuda"):
        return build().half().eval()


def _tokens(*shape: int) -> tuple[Any, ...]:
    return (torch.randint(1000, shape, device="cuda"),)


def _noise(*shape: int) -> tuple[Any, ...]:
    return (torch.randn(*shape, device="cuda").half(),)


class _FirstOutput(torch.nn.Module):  # type: ignore[misc]
    """A Hugging Face model as a function from one tensor to one tensor."""

    def __init__(self, model: Any, **keywords: Any) -> None:
        super().__init__()
        self.model = model
        self.keywords = keywords

    def forward(self, x: Any) -> Any:
        return self.model(x, **self.keywords)[0]


class _Recommender(torch.nn.Module):  # type: ignore[misc]
    """Sums rows of eight large embedding tables, and scores the result."""

    TABLES, ROWS, WIDTH = 8, 2_000_000, 128

    def __init__(self) -> None:
        super().__init__()
        self.tables = torch.nn.ModuleList(
            torch.nn.Embedding(self.ROWS, self.WIDTH) for _ in range(self.TABLES)
        )
        self.top = torch.nn.Sequential(
            torch.nn.Linear(self.TABLES * self.WIDTH, 1024),
            torch.nn.ReLU(),
            torch.nn.Linear(1024, 256),
            torch.nn.ReLU(),
            torch.nn.Linear(256, 1),
        )

    def forward(self, ids: Any) -> Any:
        sums = [table(ids[i]).sum(1) for i, table in enumerate(self.tables)]
        return self.top(torch.cat(sums, 1))


def _bert(batch: int, length: int) -> Built:
    model = _in_half(lambda: transformers.BertModel(transformers.BertConfig()))
    return _FirstOutput(model), _tokens(batch, length)


def _llama_1b(length: int) -> Built:
    config = transformers.LlamaConfig(
        hidden_size=2048,
        intermediate_size=8192,
        num_hidden_layers=16,
        num_attention_heads=32,
        num_key_value_heads=8,
    )
    model = _in_half(lambda: transformers.LlamaForCausalLM(config))
    causal = torch.ones(length, length, dtype=torch.bool, device="cuda").tril()[None, None]
    module = _FirstOutput(model, use_cache=False, logits_to_keep=1, attention_mask=causal)
    return module, _tokens(1, length)


def _llama3(layers: int, width: int, inner_width: int, heads: int, tied: bool) -> Any:
    config = transformers.LlamaConfig(
        vocab_size=128256,
        hidden_size=width,
        intermediate_size=inner_width,
        num_hidden_layers=layers,
        num_attention_heads=heads,
        num_key_value_heads=8,
        max_position_embeddings=8192,
        tie_word_embeddings=tied,
    )
    with torch.device("cuda"):
        return transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)


def _linear_chain(rows: int, width: int, layers: int) -> Built:
    model = _in_half(
        lambda: torch.nn.Sequential(*(torch.nn.Linear(width, width) for _ in range(layers)))
    )
    return model, _noise(rows, width)


def bert_b1() -> Built:
    """BERT base on one text of 128 tokens."""
    return _bert(1, 128)


def bert_b16() -> Built:
    """BERT base on 16 texts of 256 tokens."""
    return _bert(16, 256)


def llama1b_token() -> Built:
    """A Llama of a billion parameters on one token, with no cache."""
    return _llama_1b(1)


def llama1b_prompt() -> Built:
    """The same on a prompt of 1,024 tokens."""
    return _llama_1b(1024)


def llama3_1b() -> Any:
    """The shape of Llama 3.2 1B: 2.47 GB of weights, and 32 KiB of KV cache for each token."""
    return _llama3(16, 2048, 8192, 32, tied=True)


def llama3_3b() -> Any:
    """The shape of Llama 3.2 3B: 6.43 GB, and 112 KiB."""
    return _llama3(28, 3072, 8192, 24, tied=True)


def llama3_8b() -> Any:
    """The shape of Llama 3 8B: 16.06 GB, and 128 KiB."""
    return _llama3(32, 4096, 14336, 32, tied=False)


def whisper() -> Built:
    """The encoder of Whisper small on 30 seconds of sound."""
    config = transformers.WhisperConfig(
        d_model=768,
        encoder_layers=12,
        encoder_attention_heads=12,
        encoder_ffn_dim=3072,
        decoder_attention_heads=12,
        decoder_layers=1,
    )
    model = _in_half(lambda: transformers.WhisperModel(config).encoder)
    return _FirstOutput(model), _noise(1, 80, 3000)


def convnext_b8() -> Built:
    """ConvNeXt tiny on eight images."""
    return _in_half(torchvision.models.convnext_tiny), _noise(8, 3, 224, 224)


def efficientnet() -> Built:
    """EfficientNet-B0 on one image."""
    return _in_half(torchvision.models.efficientnet_b0), _noise(1, 3, 224, 224)


def recommender() -> Built:
    """Scores 2,048 candidates, each with 40 rows of every table."""
    ids = torch.randint(_Recommender.ROWS, (_Recommender.TABLES, 2048, 40), device="cuda")
    return _in_half(_Recommender), (ids,)


def gemv() -> Built:
    """Twelve matrix-vector products, which memory bandwidth limits."""
    return _linear_chain(1, 8192, 12)


def gemm() -> Built:
    """Eight large matrix products, whose long blocks fill the GPU."""
    return _linear_chain(2048, 4096, 8)
