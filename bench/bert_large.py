"""BERT-large for question answering, at MLPerf's 384 tokens, with random float16 weights."""

from typing import Any

import torch
import transformers


class _Spans(torch.nn.Module):  # type: ignore[misc]
    """Scores each token as the start and as the end of the answer."""

    def __init__(self) -> None:
        super().__init__()
        config = transformers.BertConfig(
            hidden_size=1024, num_hidden_layers=24, num_attention_heads=16, intermediate_size=4096
        )
        self.bert = transformers.BertModel(config, add_pooling_layer=False)
        self.head = torch.nn.Linear(config.hidden_size, 2)

    def forward(self, ids: Any) -> Any:
        return self.head(self.bert(ids)[0])


def build() -> tuple[Any, tuple[Any, ...]]:
    with torch.device("cuda"):
        return _Spans().half().eval(), (torch.randint(1000, (1, 384)),)
