"""Follows docs/guide.md as it is written."""

import os
import re
import subprocess
from pathlib import Path

import pytest

DOCS = Path(__file__).resolve().parents[2] / "docs"


def follow(sofrito, monkeypatch, blocks):
    """Runs the guide's first blocks of commands, and gives what they print."""
    monkeypatch.setenv("PATH", str(sofrito.path.parent), prepend=os.pathsep)
    example = DOCS / "examples" / "fit"
    guide = (DOCS / "guide.md").read_text()
    assert (example / "fit.ini").read_text() in guide
    script = "".join(re.findall(r"```sh\n(.*?)```", guide, re.DOTALL)[:blocks])
    return subprocess.check_output(["sh", "-ec", script], cwd=sofrito.folder, text=True)


def test_the_guide_reaches_a_verdict(sofrito, monkeypatch):
    assert "verdict: pass" in follow(sofrito, monkeypatch, blocks=2)


def test_the_guide_ends_with_a_capacity_above_the_rate_that_passed(sofrito, monkeypatch):
    if b"__asan_init" in sofrito.path.read_bytes():
        pytest.skip("its search takes minutes under a sanitizer; test_capacity.py has short ones")
    output = follow(sofrito, monkeypatch, blocks=None)
    offered = float(re.search(r"([\d.]+) jobs/s offered", output)[1])
    assert float(re.search(r"^srpt +([\d.]+)", output, re.MULTILINE)[1]) > offered
