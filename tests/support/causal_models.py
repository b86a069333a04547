"""Small Hugging Face models for token models' tests, and a way to see the tokens that they give."""

import json
import os

import torch
import transformers

from sofrito._capture_tokens import CapturedTokens
from sofrito._command import call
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
built = {}  # by name


def tiny(family, **settings):
    """Its weights are large, so that each token depends on all those before it."""
    shape = {"vocab_size": 500, "hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 16}
    special = {"pad_token_id": None, "bos_token_id": None, "eos_token_id": None}
    config = transformers.AutoConfig.for_model(
        family, **shape | heads | special | {"initializer_range": 0.2} | settings
    )
    return transformers.AutoModelForCausalLM.from_config(config, dtype=torch.float32)


def smollm2():
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    return transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)


def write_workload(folder, model, keys):
    """A burst of jobs for the model, which the run then finds in this module."""
    name = f"model{len(built)}"
    globals()[name] = built[name] = model
    path = folder / "chat.ini"
    lines = "".join(f"{key} = {value}\n" for key, value in keys.items())
    burst = "[workload]\nrate = inf\njobs = 12\nwarmup = 0\n"
    path.write_text(f"{burst}[model chat]\ntorch = {__name__}:{name}\n{lines}")
    return path


class Runner:
    """Runs commands in this process, and keeps each job's prompt and output."""

    def __init__(self, folder, monkeypatch, capfd):
        self.folder, self.capfd, self.texts, self.remarks = folder, capfd, {}, ""
        self.callback = FinishCallback(self.keep)
        replicas = CapturedTokens.replicas

        def watched(captured, *arguments):
            captured.engine.finished = self.callback
            return replicas(captured, *arguments)

        monkeypatch.setattr(CapturedTokens, "replicas", watched)
        monkeypatch.chdir(folder)

    def keep(self, job, ids, prompt, output):
        self.texts[job] = (ids[:prompt], ids[prompt : prompt + output])

    def __call__(self, command, workload, *arguments, status=0):
        self.texts.clear()
        flags = ["--backend=gpu", "--json", "--set=gpu.time_confined=no"]
        ended = call([command, os.fspath(workload), *flags, *arguments])
        output, self.remarks = self.capfd.readouterr()
        assert ended == status, self.remarks
        return json.loads(output) if status == 0 else self.remarks
