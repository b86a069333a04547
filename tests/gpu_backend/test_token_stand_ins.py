"""A token model without its PyTorch model, on the fake driver."""

import os

import pytest
from conftest import FAKES

pytestmark = pytest.mark.skipif(
    not (FAKES / "libcuda.so.1").exists(), reason="needs the CUDA Toolkit"
)
FAKE = {**os.environ, "LD_LIBRARY_PATH": str(FAKES)}


@pytest.mark.parametrize("ahead", ["no", "yes"])
def test_stand_ins_take_the_simulated_steps(sofrito, ahead):
    keys = ["jobs=20", "rate=inf", "chat.kv_tokens=4000", "chat.output_tokens=uniform(1, 300)"]
    run = ["run", "chat", "--json", "--policy=fifo:grain=2ms", *(f"--set={key}" for key in keys)]
    sofrito(*run, "--backend=gpu", f"--set=gpu.ahead={ahead}", env=FAKE)
    sofrito(*run)
    live, simulated = sofrito.json("report", "--all")
    assert live["execution"] == "stand-in" and live["preemptions"] > 0
    for key in ("preemptions", "mean_batch", "output_tokens", "peak_kv_tokens"):
        assert live[key] == simulated[key]


def test_stand_ins_have_no_step_costs_to_record(sofrito):
    assert "only the real model has steps" in sofrito("record", "chat", status=2, env=FAKE).stderr
    refused = sofrito("record", "light", "--step-costs=x.csv", status=2, env=FAKE)
    assert "--step-costs is for one token model" in refused.stderr
