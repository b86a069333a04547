"""Clients that die, hang or write nonsense cost only their own jobs."""

import mmap
import os
import random
import signal
import socket
import struct
import time

import pytest
from support.serving import STEPPED, assert_serves, eventually, submit

from sofrito.client import Client

# Of client/protocol.h.
WELCOME = struct.Struct("I1020sII7Q")
REQUEST_COUNT, SERVICE, REASON, CLOSED = 0, 196, 200, 2
SUBMISSION_TIMES = 1224
QUICK, ENDLESS = 0, 3


def dial(server):
    link = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    link.settimeout(20)
    link.connect(f"\0sofrito/{server.name}")
    return link


class RawClient:
    """Speaks the protocol with none of the library's checks."""

    def __init__(self, server, slots=4):
        self.link = dial(server)
        self.link.send(struct.pack("II", 1, slots))
        welcome, (self.file,), _, _ = socket.recv_fds(self.link, 4096, 1)
        _, _, self.slots, self.capacity, self.ring, _, self.choices, *_, size = WELCOME.unpack(
            welcome
        )
        self.memory = mmap.mmap(self.file, size)

    def request(self, *requests, count=None):
        for place, request in enumerate(requests):
            struct.pack_into("II", self.memory, self.ring + 8 * place, *request)
        struct.pack_into("I", self.memory, REQUEST_COUNT, count or len(requests))
        self.link.send(b"!")

    def reason(self):
        eventually(lambda: struct.unpack_from("I", self.memory, SERVICE)[0] == CLOSED)
        return self.memory[REASON:].partition(b"\0")[0].decode()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.memory.close()
        self.link.close()
        os.close(self.file)


def fork_client(server, models):
    """A process that keeps its queue full."""
    if (child := os.fork()) == 0:
        try:
            client = Client(server.name, len(models))
            for model in models:
                submit(client, model)
            while True:
                client.wait_any().submit()
        finally:
            os._exit(1)
    return child


def kill(child):
    os.kill(child, signal.SIGKILL)
    assert os.waitpid(child, 0)[1] == signal.SIGKILL


@pytest.mark.parametrize(
    ("requests", "count", "words"),
    [
        ([(4, QUICK)], None, "a slot that it does not have"),
        ([(2**32 - 1, QUICK)], None, "a slot that it does not have"),
        ([(0, 4)], None, "an unknown model"),
        ([(0, 2**31)], None, "an unknown model"),
        ([(1, ENDLESS), (1, QUICK)], None, "whose job has not ended"),
        ([], 5, "more requests than it has slots"),
        ([], 2**32 - 1, "more requests than it has slots"),
    ],
)
def test_a_bad_request_cuts_off_only_its_client(serve, requests, count, words):
    server = serve()
    with server.connect() as client, RawClient(server) as raw:
        job = submit(client, "medium")
        raw.request(*requests, count=count)
        assert words in raw.reason()
        eventually(lambda: server.clients() == 1)
        assert job.wait(20)
    assert any(words in warning for warning in server.stop()["warnings"])


@pytest.mark.parametrize(("count", "words"), [(0, "no steps"), (2**31 - 1, "too many steps")])
def test_a_bad_count_of_steps_cuts_off_its_client(serve, count, words):
    server = serve(workload=STEPPED)
    with RawClient(server) as raw:
        struct.pack_into("4i", raw.memory, raw.choices, 2**31 - 1, 0, -(2**31), count)
        raw.request((0, 0))
        assert words in raw.reason()
    assert server.stop()["jobs"] == 0


# A client of the first release leaves the time 0.
@pytest.mark.parametrize("claimed_ns", [0, 1, -(2**63), 2**63 - 1])
def test_a_missing_or_false_time_of_submission_is_replaced(serve, claimed_ns):
    server = serve()
    with server.connect() as client, RawClient(server) as raw:
        assert submit(client, "slow").wait(20)
        (times,) = struct.unpack_from("Q", raw.memory, SUBMISSION_TIMES)
        struct.pack_into("q", raw.memory, times, claimed_ns)
        raw.request((0, QUICK))
        assert submit(client, "quick").wait(20)
        assert server.stop()["done"] == 3
    slow, *later = server.rows("SELECT arrival_ns, finish_ns FROM jobs ORDER BY job")
    assert all(slow[1] - 0.1e9 < arrival_ns < finish_ns for arrival_ns, finish_ns in later)


def test_random_bytes_all_over_the_memory_harm_no_other_client(serve):
    server, draws = serve(), random.Random(1)
    with server.connect() as client:
        for _ in range(30):
            with RawClient(server) as raw:
                raw.request((0, ENDLESS), (1, QUICK))
                job = submit(client, "quick")
                # Small words get past the first checks more often than any others.
                words = raw.memory.size() // 4
                noise = draws.choices([0, 1, 2, 3, draws.getrandbits(32)], k=words)
                raw.memory[:] = struct.pack(f"{words}I", *noise)
                assert job.wait(20)
                job.release()
    eventually(lambda: server.clients() == 0)
    assert server.stop()["failed"] == 0


def test_a_client_cannot_resize_its_memory_or_ask_for_any_amount(serve):
    server = serve()
    for asked, granted in [(0, 1), (2**32 - 1, 1024)]:
        with RawClient(server, asked) as raw:
            assert raw.slots == granted
            for size in (0, 2**40):
                pytest.raises(PermissionError, os.ftruncate, raw.file, size)


@pytest.mark.parametrize(
    ("hello", "words"), [(b"?", b"no hello"), (struct.pack("II", 99, 1), b"protocol")]
)
def test_a_bad_hello_is_refused(serve, hello, words):
    server = serve()
    with dial(server) as link:
        link.send(hello)
        assert words in link.recv(4096)
    assert_serves(server)


def test_a_silent_connection_holds_up_nobody_and_is_refused(serve):
    server = serve()
    with dial(server) as link:
        assert_serves(server)
        assert b"no hello" in link.recv(4096)


def test_a_hung_client_holds_up_neither_others_nor_the_servers_end(serve):
    server = serve("--set", "medium.replicas=1")
    child = fork_client(server, ["medium"] * 8)
    try:
        eventually(lambda: server.rows("SELECT count(*) FROM job_rows")[0][0])
        os.kill(child, signal.SIGSTOP)
        with server.connect() as client:
            assert all(submit(client, "medium").wait(20) for _ in range(10))
        assert server.stop()["failed"] == 0
    finally:
        kill(child)


def test_a_dead_clients_jobs_are_dropped_and_its_replicas_come_back(serve):
    server = serve("--set", "endless.replicas=1", "--queue", 3)
    with server.connect() as client:
        *_, rejected = [submit(client, "endless") for _ in range(4)]
        assert client.wait_any() is rejected
    eventually(lambda: server.clients() == 0)
    with server.connect() as client:
        submit(client, "endless")
        assert submit(client, "quick").wait(20)
    eventually(lambda: server.clients() == 0)
    server.stop()
    query = "SELECT outcome, start_ns IS NOT NULL FROM jobs WHERE job IN (1, 2, 4) ORDER BY job"
    assert server.rows(query) == [("dropped", 0), ("dropped", 0), ("dropped", 1)]


def test_a_hundred_clients_killed_at_random_leave_nothing(serve):
    server, draws = serve("--queue", 64), random.Random(2)
    assert_serves(server)
    eventually(lambda: server.clients() == 0)
    time.sleep(0.1)
    files = server.files()
    for _ in range(25):
        children = [fork_client(server, ["quick", "medium", "endless"]) for _ in range(4)]
        for child in children:
            time.sleep(draws.uniform(0, 0.02))
            kill(child)
    eventually(lambda: server.files() <= files and server.clients() == 0)
    with server.connect(64) as client:
        assert all(job.wait(20) for job in [submit(client, "quick") for _ in range(64)])
    run = server.stop()
    assert run["dropped"] > 0
    assert server.rows("SELECT max(job) + 1 FROM jobs") == [(run["jobs"],)]
    assert run["failed"] == 0
