"""What real clients do by accident: fork, share a client, get interrupted, keep a buffer."""

import os
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from support.serving import eventually, new_name, submit

from sofrito import Error
from sofrito.client import Client, ServerGone


def in_child(action):
    """Gives whether `action` returns in a forked child."""
    if (child := os.fork()) == 0:
        status = 1
        try:
            action()
            status = 0
        finally:
            os._exit(status)
    return os.waitpid(child, 0)[1] == 0


@contextmanager
def ctrl_c_after(seconds):
    earlier = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, seconds)
            yield
            signal.pause()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)


def test_a_forked_child_is_refused_its_parents_client_and_does_it_no_harm(serve):
    server = serve()
    with server.connect() as client:
        held, running = client.acquire("quick"), submit(client, "slow")

        def child():
            for call in (held.submit, running.wait, lambda: client.acquire("quick")):
                with pytest.raises(ServerGone, match="fork"):
                    call()
            client.close()
            assert submit(server.connect(), "quick").wait(20)

        assert in_child(child)
        held.submit()
        assert held.wait(20) and running.wait(20)
    assert server.stop()["done"] == 3


def test_a_dead_client_is_let_go_though_its_child_lives(serve):
    server = serve()
    reader, writer = os.pipe()

    def parent():
        client = server.connect()
        submit(client, "endless")
        if os.fork() == 0:
            os.close(writer)
            os.read(reader, 1)

    with open(reader), open(writer, "w"):
        assert in_child(parent)
        eventually(lambda: server.clients() == 0, seconds=10)


def test_a_second_thread_is_refused_but_may_close_the_client(serve):
    with ThreadPoolExecutor() as pool, serve().connect() as client:
        job = submit(client, "endless")

        def wait():
            while True:
                try:
                    return job.wait()
                except Error as error:
                    if "thread" not in str(error):
                        raise

        def is_refused():
            try:
                client.acquire("quick").release()
            except Error as error:
                return "a client of its own" in str(error)

        waiting = pool.submit(wait)
        eventually(is_refused, seconds=10)
        client.close()
        assert isinstance(waiting.exception(20), ServerGone)


@pytest.mark.parametrize("for_any", [False, True])
def test_ctrl_c_in_a_wait_loses_no_outcome(serve, for_any):
    # The job ends within the C call during which the signal came.
    with serve("--set", "slow.block_time=8ms").connect() as client:
        job = submit(client, "slow")
        ended = []
        with ctrl_c_after(0.02):
            ended.append(client.wait_any() if for_any else job.wait() and job)
        if for_any and not ended:
            assert client.wait_any(20) is job
        assert job.wait(20)
        assert job.latency_ns >= 80e6  # and the time that a busy host took to wake the server
        pytest.raises(Error, client.wait_any)


def test_ctrl_c_ends_the_wait_for_a_server_that_is_starting():
    name = new_name()
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as starting:
        starting.bind(f"\0sofrito/{name}")
        starting.listen()
        giving_up = threading.Timer(10, starting.close)
        giving_up.start()
        with ctrl_c_after(0.05):
            Client(name)
        assert giving_up.is_alive()
        giving_up.cancel()


def test_a_released_job_keeps_its_figures_and_not_its_buffers(serve):
    with serve().connect(1) as client:
        job = submit(client, "quick")
        output = job.outputs[0]
        assert job.wait()
        job.release()
        assert submit(client, "medium").wait()
        assert job.wait() and job.number == 0
        with pytest.raises(ValueError, match="released"):
            bytes(output)


def test_an_input_cannot_be_replaced_by_memory_that_the_server_never_sees(serve):
    with serve().connect() as client:
        job = client.acquire("quick")
        with pytest.raises(TypeError):
            job.inputs[0] = bytes(len(job.inputs[0]))
        with pytest.raises(AttributeError):
            job.inputs = []
