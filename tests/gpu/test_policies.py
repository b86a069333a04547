"""Policies that test the backend's corners, on stand-ins."""

import pytest
from conftest import has_gpu

if not has_gpu():
    pytest.skip("there is no GPU", allow_module_level=True)

# A job changes its priority half way, so it must drain while its slices are quiet.
HALF_WAY = """
#include <sofrito/policy.h>
static int32_t priority(void *state, const sf_job *job) {
    (void)state;
    return job->remaining_ns < job->dispatched_ns;
}
SF_POLICY(half_way, .defaults = "slots=all,depth=all,grain=200us", .priority = priority)
"""


def test_a_job_that_changes_priority_behind_quiet_slices_finishes(sofrito):
    (sofrito.folder / "half_way.c").write_text(HALF_WAY)
    run = sofrito.json(
        *("run", "resnet-inception", "--backend", "gpu", "--policy", "./half_way.c"),
        *("--set", "jobs=200", "--set", "gpu.watchdog=2s"),
    )
    assert run["jobs"] == 200


def test_stand_ins_run_in_batches(sofrito):
    run = sofrito.json(
        *("run", "batched", "--backend", "gpu", "--policy", "streams"),
        *("--set", "jobs=1000", "--set", "*.max_batch=4"),
    )
    assert run["jobs"] == 1000
    assert run["mean_batch"] > 1.2
