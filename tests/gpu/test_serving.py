"""A server on a real GPU, with the plug-in of jobs.cu."""

import array
import os
import time

import pytest
from conftest import PROGRAM, has_gpu
from support.serving import eventually, submit

from sofrito.client import ServerGone

PLUGIN = PROGRAM.parent / "tests" / "jobs.so"
WORDS = 1024
TRAP, BAD_ADDRESS = 1, 2


pytestmark = pytest.mark.skipif(not (PLUGIN.exists() and has_gpu()), reason="needs a GPU")


def start(serve, job, *arguments):
    workload = f"[workload]\narrivals = closed\njobs = 1\n[model own]\nplugin = {PLUGIN}\n"
    env = {**os.environ, "TEST_JOB": job}
    return serve("--backend", "gpu", *arguments, workload=workload, env=env)


def expected(words):
    return [(7 * (13 * x + 4 + 0x01010101) + 5) % 2**32 for x in reversed(words)]


@pytest.mark.parametrize("ahead", ["no", "yes"])
def test_each_client_gets_its_own_results_while_others_come_and_go(serve, ahead):
    server = start(serve, "every kind", "--policy=srpt:grain=kernel", f"--set=gpu.ahead={ahead}")
    clients = [server.connect(4) for _ in range(3)]
    assert clients[0].execution == "real"
    for turn in range(20):
        jobs = {}
        for number, client in enumerate(clients * 4):
            job = client.acquire("own")
            jobs[job] = [1000 * turn + 31 * number + i for i in range(WORDS)]
            job.inputs[0][:] = array.array("I", jobs[job]).tobytes()
            job.submit()
        with server.connect() as visitor:
            submit(visitor, "own")
        for job, words in jobs.items():
            assert job.wait(20)
            assert job.outputs[0].cast("I").tolist() == expected(words)
            job.release()
    for client in clients:
        client.close()
    eventually(lambda: server.clients() == 0)
    assert server.stop()["failed"] == 0


def test_a_client_that_leaves_holds_up_no_launch_behind_a_long_kernel(serve):
    server = start(serve, "obey")
    with server.connect() as client, server.connect(1024) as visitor:
        long = client.acquire("own")
        long.inputs[0].cast("I")[0] = 1500
        long.submit()
        time.sleep(0.05)
        visitor.close()
        time.sleep(0.05)
        assert submit(client, "own").wait(0.5)
        assert long.wait(20)
        eventually(lambda: server.clients() == 1)


@pytest.mark.parametrize("fault", [TRAP, BAD_ADDRESS])
def test_a_gpu_fault_reaches_every_waiting_client_within_a_second(serve, fault):
    server = start(serve, "obey", "--set=own.replicas=1", "--policy=fifo")
    with server.connect() as bystander, server.connect() as culprit:
        first, faulty = culprit.acquire("own"), culprit.acquire("own")
        first.inputs[0].cast("I")[0] = 200  # ms, for the other two to queue behind it
        faulty.inputs[0].cast("I")[1] = fault
        first.submit()
        faulty.submit()
        time.sleep(0.05)
        waiting = submit(bystander, "own")
        assert first.wait(20)
        began = time.monotonic()
        for job in (waiting, faulty):
            with pytest.raises(ServerGone, match="failed on the GPU"):
                job.wait(20)
        print(f"heard after {time.monotonic() - began:.3f} s")
        assert time.monotonic() - began < 1
    server.end(status=1)
    assert server.rows("SELECT count(*) FROM partial_runs") == [(1,)]


def test_a_fault_in_another_process_costs_a_server_nothing(serve):
    server = start(serve, "obey")
    other = start(serve, "obey", "--db=other.db")
    with server.connect() as client, other.connect() as culprit:
        long, faulty = client.acquire("own"), culprit.acquire("own")
        long.inputs[0].cast("I")[0] = 1500
        faulty.inputs[0].cast("I")[1] = TRAP
        long.submit()
        faulty.submit()
        with pytest.raises(ServerGone):
            faulty.wait(20)
        assert long.wait(20)
    assert server.stop()["failed"] == 0
