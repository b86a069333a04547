"""A client cancels jobs that have not started."""

import random

import pytest
from support.serving import submit

from sofrito import Error
from sofrito.client import JobCancelled


def test_a_cancelled_job_never_runs_and_its_place_serves_again(serve):
    server = serve("--policy=fifo:depth=1")
    with server.connect() as client, server.connect() as blocker:
        submit(blocker, "endless")
        before, job, after = (submit(client, "quick") for _ in range(3))
        job.cancel()
        pytest.raises(JobCancelled, job.wait, 20)
        assert not before.wait(0) and not after.wait(0)
        blocker.close()
        job.submit()
        assert job.wait(20) and before.wait(20) and after.wait(20)
    server.stop()
    quick = server.rows("SELECT outcome, start_ns > 0 FROM jobs WHERE model = 'quick' ORDER BY job")
    assert quick == [("done", 1), ("dropped", None), ("done", 1), ("done", 1)]


def test_a_job_is_cancelled_even_before_the_server_has_seen_it(serve):
    server = serve()
    with server.connect() as client:
        with server.paused():
            job = submit(client, "endless")
            job.cancel()
        pytest.raises(JobCancelled, job.wait, 10)
    server.stop()
    assert server.rows("SELECT outcome, start_ns FROM jobs") == [("dropped", None)]


def test_a_job_that_has_started_runs_to_its_end(serve):
    with serve("--policy=streams").connect() as client:
        slow = submit(client, "slow")
        assert submit(client, "quick").wait(20)
        slow.cancel()
        assert slow.wait(20)
        pytest.raises(Error, slow.cancel).match("not submitted")


def test_only_marked_jobs_are_cancelled_and_none_of_those_ran(serve):
    server, draw, cancelled = (
        serve("--policy=fifo", "--set=quick.max_batch=4"),
        random.Random(1),
        [],
    )
    with server.connect() as client:
        jobs = [client.acquire("quick") for _ in range(16)]
        for _ in range(40):
            for job in jobs:
                job.submit()
            marked = draw.sample(jobs, 6)
            for job in marked:
                job.cancel()
            for job in jobs:
                try:
                    assert job.wait(20)
                except JobCancelled:
                    assert job in marked
                    cancelled.append((job.number,))
    server.stop()
    assert server.rows("SELECT job FROM jobs WHERE start_ns IS NULL ORDER BY job") == sorted(
        cancelled
    )
    assert server.rows("SELECT count(*) FROM jobs WHERE outcome = 'done'") == [
        (640 - len(cancelled),)
    ]
