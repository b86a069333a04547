"""Batched models, served from the simulator."""

import pytest
from support.serving import eventually, submit

# Its one block for each job leaves a batch's time the same at every size.
WORKLOAD = """
[model embed]
kernels = 30
block_time = 10ms
grain = kernel
max_batch = 4
batch_delay = 1min
input = 1x8 float16
output = 1x3
"""

OUTCOMES = "SELECT outcome, finish_ns - start_ns FROM jobs ORDER BY job"


def test_the_jobs_of_several_clients_share_a_batch_and_keep_buffers_of_one_row(serve):
    server = serve("--device=ideal", workload=WORKLOAD)
    with server.connect() as first, server.connect() as second:
        model = first.models["embed"]
        assert (model.input_bytes, model.output_bytes) == ((16,), (12,))
        assert all(job.wait(20) for job in [submit(x, "embed") for x in [first, second] * 2])
    assert server.stop()["models"]["embed"]["mean_batch"] == 4


@pytest.mark.parametrize("dying_row", [0, 3])
def test_a_client_that_dies_costs_the_rest_of_its_batch_nothing(serve, dying_row):
    server = serve("--device=ideal", workload=WORKLOAD)
    with server.connect() as client, server.connect() as dying:
        jobs = [submit(dying if row == dying_row else client, "embed") for row in range(4)]
        del jobs[dying_row]
        assert not jobs[0].wait(0.05)
        dying.close()
        assert all(job.wait(20) for job in jobs)
        eventually(lambda: server.clients() == 1)
    server.stop()
    rows = server.rows(OUTCOMES)
    assert rows.pop(dying_row)[0] == "dropped"
    assert rows == [("done", 300_000_000)] * 3


def test_a_stopped_server_runs_a_batch_that_never_filled(serve):
    server = serve("--set=embed.batch_delay=200ms", "--set=embed.kernels=1", workload=WORKLOAD)
    with server.connect() as client:
        job = submit(client, "embed")
        assert server.stop()["done"] == 1
        assert job.wait(0)
