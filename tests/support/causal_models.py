"""Small Hugging Face models for token models' tests, and a way to see the tokens that they give."""

import torch
import transformers

from sofrito._library import FinishCallback

# Prompts span several steps and pieces, and the pool is too small for the jobs that it admits.
CROWDED = {
    "prompt_tokens": "uniform(1, 330)",
    "output_tokens": "uniform(1, 70)",
    "max_batch": 5,
    "max_batch_tokens": 200,
    "kv_tokens": 600,
    "kv_block": 4,
}


def tiny(family, **settings):
    """Its weights are large, so that each token depends on all those before it."""
    shape = {"vocab_size": 500, "hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 16}
    special = {"pad_token_id": None, "bos_token_id": None, "eos_token_id": None}
    config = transformers.AutoConfig.for_model(
        family, **shape | heads | special | {"initializer_range": 0.2} | settings
    )
    return transformers.AutoModelForCausalLM.from_config(config, dtype=torch.float32)


class Texts(dict):
    """Each finished job's prompt and output, by job, once an engine has its `callback`."""

    def __init__(self):
        super().__init__()
        self.callback = FinishCallback(self.keep)

    def keep(self, job, ids, prompt, output):
        self[job] = (ids[:prompt], ids[prompt : prompt + output])
