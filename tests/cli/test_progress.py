"""This test only waits, so it has a file of its own and runs beside the others."""

import re

from running import policy

A_SECOND_A_JOB = """
    static int64_t latest_ns = -1;
    if (job->arrival_ns > latest_ns) sleep(1);
    latest_ns = job->arrival_ns;
"""


def test_long_work_shows_progress_when_piped(sofrito):
    slow = policy(sofrito, "slow", A_SECOND_A_JOB)
    said = sofrito("run", "short-long", "--set=jobs=11", "--set=rate=1", "--policy", slow).stderr
    assert re.search(r"^\d+ of 11 jobs", said, re.M) and "\033" not in said
