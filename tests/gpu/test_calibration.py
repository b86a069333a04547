"""`calibrate` on a real GPU."""

import configparser

import pytest
from conftest import has_gpu

CHAIN = """[workload]
rate = 200
jobs = 100
[model chain]
kernels = 200
blocks = 2000
threads = 256
block_time = 3us
"""


pytestmark = pytest.mark.skipif(not has_gpu(), reason="needs a GPU")


def test_calibrated_device_predicts_a_chain_of_short_kernels(sofrito):
    sofrito("calibrate", "-o", "mine.ini")
    device = configparser.ConfigParser(inline_comment_prefixes=";", interpolation=None)
    device.read(sofrito.folder / "mine.ini")
    assert {"sms", "launch", "blocks_per_s", "host_bandwidth"} <= set(device["measured"])
    assert "cache_contention" in device["assumed"]
    if "graph_gap" not in device["measured"]:
        pytest.skip("this GPU's clock is too coarse to time gaps")

    (sofrito.folder / "chain.ini").write_text(CHAIN)
    run = ["run", "chain.ini", "--device", "mine.ini", "--policy", "fifo", "--backend"]
    live, simulated = (sofrito.json(*run, name)["latency_us"]["p50"] for name in ("gpu", "sim"))
    assert simulated == pytest.approx(live, rel=0.1)
