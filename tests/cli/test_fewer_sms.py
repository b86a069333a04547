"""A profile on fewer SMs than it was recorded on."""

import pytest

ALONE = "[workload]\nrate = 1\njobs = 1\n[model m]\nprofile = resnet18\n"
# ResNet-18's graph on 16 SMs of an H200.
LIVE_US = 1383


def test_partition_slows_a_model_as_an_h200_does(sofrito):
    (sofrito.folder / "w.ini").write_text(ALONE + "partition = p\n[partition p]\nsms = 16\n")
    assert sofrito.json("run", "w.ini")["latency_us"]["mean"] == pytest.approx(LIVE_US, rel=0.1)


def test_device_with_fewer_sms_does_too_and_says_so(sofrito):
    (sofrito.folder / "w.ini").write_text(ALONE)
    device = "[device]\nformat = 1\nbased_on = h200\n[assumed]\nsms = 16\n"
    (sofrito.folder / "small.ini").write_text(device)
    run = ["run", "w.ini", "--device", "small.ini"]
    assert sofrito.json(*run)["latency_us"]["mean"] == pytest.approx(LIVE_US, rel=0.1)
    assert "recorded on the 132 SMs" in sofrito(*run).stderr
