"""An HTTP server's limits, clients that stall or leave, and its start and end."""

import json
import os
import random
import signal
import socket
import struct
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from http.client import HTTPResponse, IncompleteRead

import pytest
from conftest import FAKES
from support.http_serving import (
    JSON_LENGTH,
    NO_INPUTS,
    WORKLOAD,
    pair,
    plain,
    raw_request,
    read_response,
    start,
)
from support.serving import NEVER, eventually


def assert_refused(answer, status, reason):
    assert answer[0] == status and reason in answer[1]["error"], answer


def test_it_needs_no_name_and_listens_on_loopback_alone(sofrito):
    command = [sofrito.path, "serve", "light", "--http", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=sofrito.folder, text=True, **pipes) as server:
        said = server.stderr.readline()
        server.terminate()
        server.communicate()
    assert said.startswith("Serving http://127.0.0.1:") and server.returncode == 0


def test_any_other_address_is_warned_of(sofrito):
    # The workload is missing, so the server ends before it takes a connection.
    said = sofrito("serve", "missing.ini", "--http", "0.0.0.0:0", status=2).stderr
    assert "has no authentication" in said
    assert "authentication" not in sofrito("serve", "missing.ini", "--http", "0", status=2).stderr


def test_bad_options_are_explained(sofrito, serve):
    (sofrito.folder / "mix.ini").write_text(WORKLOAD)
    for arguments, status, reason in [
        ([], 2, "--name"),
        (["--http", "localhost"], 2, "has no port"),
        (["--http", "65536"], 2, "has no port"),
        (["--http", start(serve).port], 1, "Address already in use; choose another port"),
        (["--http", 0, "--group", "root"], 2, "--group"),
        (["--http", 0, "--client-memory", 100], 2, "raise --client-memory"),
        (["--http", 0, "--http-idle", "10ms"], 2, "from 1s"),
    ]:
        assert reason in sofrito("serve", "mix.ini", *arguments, status=status).stderr


def test_a_body_past_the_limit_is_refused_however_it_is_sent(serve):
    http = start(serve, "--http-body=1kB")
    fitting = json.dumps(plain()).ljust(1000).encode()
    assert http.infer("plain", fitting)[0] == http.infer("plain", iter([fitting]))[0] == 200
    for body in (fitting + b" ", iter([fitting, b" "]), bytes(8_000_000)):
        assert_refused(http.infer("plain", body), 413, "--http-body of 1")
    with http.connect() as connection:  # before any of it has come
        connection.sendall(b"POST /v2/models/plain/infer HTTP/1.1\r\nContent-Length: 1001\r\n\r\n")
        assert read_response(connection)[0] == 413


def test_unfinished_bodies_take_a_bounded_room_and_leave_some_for_small_ones(serve):
    http = start(serve, "--http-body=10kB")
    large = json.dumps(plain()).ljust(5000)
    unfinished = b"POST /v2 HTTP/1.1\r\nContent-Length: 10000\r\n\r\n" + bytes(9999)
    with ExitStack() as stalled:

        def is_full():
            stalled.enter_context(http.connect()).sendall(unfinished)
            return http.infer("plain", large)[0] == 503

        eventually(is_full)
        assert 16 <= http.metric("http_connections") < 64
        assert http.infer("plain", plain())[0] == 200
    eventually(lambda: http.infer("plain", large)[0] == 200)


def test_a_connection_past_the_limit_is_told_so(serve):
    http = start(serve, "--http-connections=2")
    with http.begin("plain", plain()) as first, http.begin("plain", plain()) as second:
        assert read_response(first)[0] == read_response(second)[0] == 200
        assert_refused(http.infer("plain", plain()), 503, "--http-connections")
        with ExitStack() as stack:
            for _ in range(70):
                stack.enter_context(http.connect()).sendall(b"GET")
            with pytest.raises(ConnectionError):
                http.infer("plain", plain())
    eventually(lambda: http.server.files() < 32 and http.infer("plain", plain())[0] == 200)


def test_an_idle_connection_is_closed_but_not_one_whose_job_is_long(serve):
    http = start(serve, "--http-idle=1s", "--set=slow.block_time=250ms")
    with http.connect() as stalled, http.connect() as silent:
        stalled.sendall(raw_request("plain", plain())[:-5])
        assert http.infer("slow", NO_INPUTS)[0] == 200
        assert stalled.recv(1) == silent.recv(1) == b""


def test_a_full_queue_is_503_and_withdraws_the_rest_of_the_request(serve, sofrito):
    (sofrito.folder / "never.c").write_text(NEVER)
    http = start(serve, "--queue=3", "--policy=./never.c")
    with http.begin("plain", plain()):
        eventually(lambda: http.metric("jobs_waiting", model="plain") == 1)
        assert_refused(http.infer("pair", pair(4)), 400, "takes from 1 to 3")
        assert_refused(http.infer("pair", pair(3)), 503, "queue is full")
        assert http.metric("jobs_total", model="pair", outcome="rejected") == 1
        assert http.metric("jobs_total", model="pair", outcome="dropped") == 2


def test_requests_share_the_memory_of_one_client(serve, sofrito):
    (sofrito.folder / "never.c").write_text(NEVER)
    workload = "[model big]\nprofile = resnet18\nmax_batch = 4\ninput = x: 1\noutput = 100000\n"
    http = start(serve, "--client-memory=1MB", "--policy=./never.c", workload=workload)

    def rows(count):
        return plain(datatype="FP32", shape=[count, 1], data=[0] * count)

    assert_refused(http.infer("big", rows(3)), 400, "takes from 1 to 2")
    with http.begin("big", rows(2)):
        eventually(lambda: http.open_jobs() == 2)
        assert_refused(http.infer("big", rows(1)), 503, "--client-memory")
    eventually(lambda: http.metric("http_buffer_bytes") == 0)


def test_hanging_up_or_a_timeout_withdraws_only_that_clients_job(serve):
    http = start(serve)
    with http.begin("endless"):
        eventually(lambda: http.metric("jobs_running") == 1)
        with http.begin("endless"):
            eventually(lambda: http.metric("jobs_waiting") == 1)
        eventually(lambda: http.metric("jobs_total", outcome="dropped") == 1)
        impatient = NO_INPUTS | {"parameters": {"timeout": 1000}}
        assert_refused(http.infer("endless", impatient), 503, "timeout expired")
        assert (http.metric("jobs_running"), http.metric("jobs_waiting")) == (1, 0)
    assert http.server.stop()["dropped"] == 3
    assert http.server.rows("SELECT start_ns IS NULL FROM jobs ORDER BY job") == [(0,), (1,), (1,)]


def test_a_timeout_spares_a_job_that_has_started(serve):
    http = start(serve, "--set=slow.block_time=150ms", "--set=slow.grain=kernel")
    assert http.infer("slow", NO_INPUTS | {"parameters": {"timeout": 1_000_000}})[0] == 200


def test_clients_that_stall_hold_up_no_other(serve):
    http = start(serve, "--set=slow.output=4000000", "--set=slow.block_time=1us")
    with http.connect() as sender, http.begin("slow") as reader:
        sender.sendall(raw_request("plain", plain())[:-5])
        assert reader.recv(12) == b"HTTP/1.1 200"  # of 16 MB, which it leaves unread
        assert http.infer("plain", plain())[0] == 200
        assert http.metric("http_buffer_bytes") == 0


def test_unread_responses_share_a_room_and_the_oldest_gives_way(serve):
    http = start(
        serve, "--set=slow.output=4000000", "--set=slow.block_time=1us", "--client-memory=17MB"
    )
    with ExitStack() as stack:
        responses = []
        for _ in range(7):  # of 16 MB each, where 102 MB fit
            connection = stack.enter_context(http.connect())
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
            connection.sendall(raw_request("slow", {"parameters": {"binary_data_output": True}}))
            responses.append(stack.enter_context(HTTPResponse(connection)))
            responses[-1].begin()
        pytest.raises(IncompleteRead, responses[0].read)
        assert all(len(response.read()) > 16e6 for response in responses[1:])


def test_sigterm_finishes_the_jobs_in_flight_and_sends_their_answers(serve):
    http = start(serve, "--set=slow.replicas=1")
    with ExitStack() as stack:
        stack.enter_context(http.connect()).sendall(b"POST /v2/mod")
        waiting = [stack.enter_context(http.begin("slow")) for _ in range(4)]
        with http.begin("endless"):  # keeps the server from ending
            eventually(lambda: http.metric("jobs_total") + http.open_jobs() == 5)
            http.server.process.send_signal(signal.SIGTERM)
            eventually(lambda: http.call("GET", "/v2/health/ready").status == 503)
            assert_refused(http.infer("plain", plain()), 503, "the server is stopping")
        assert http.server.end()["done"] == 4
        assert [read_response(connection)[0] for connection in waiting] == [200] * 4
    with pytest.raises(ConnectionRefusedError):
        http.connect()


def test_under_load_every_job_that_is_done_by_the_end_has_been_answered(serve):
    http = start(serve)

    def count_answers(_):
        statuses = []
        with suppress(ConnectionError), http.connect() as connection:
            while True:
                connection.sendall(raw_request("plain", plain()))
                statuses.append(read_response(connection)[0])
        assert set(statuses) <= {200, 503}
        return statuses.count(200)

    with ThreadPoolExecutor(8) as threads:
        counts = threads.map(count_answers, range(8))
        eventually(lambda: http.metric("jobs_total") > 300)
        done = http.server.stop()["done"]
        assert sum(counts) == done


def test_a_thousand_connections_cut_at_random_leave_nothing_behind(serve):
    http = start(serve)
    requests = [raw_request("pair", pair(4)), raw_request("plain", plain()) * 2]
    requests += [raw_request("endless", NO_INPUTS), raw_request("plain", plain(data=[1]))]

    def cut(seed):
        draw = random.Random(seed)
        request = draw.choice(requests)
        with http.connect() as connection:
            connection.sendall(request[: draw.choice([draw.randrange(len(request)), None])])
            time.sleep(draw.choice([0, draw.uniform(0, 0.004)]))
            if draw.random() < 0.5:  # with a reset
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    def holdings():
        """Its files and threads, with one connection open."""
        with http.begin("pair", pair(4)) as connection:
            assert read_response(connection)[0] == 200
            return http.server.files(), len(list((http.server.proc / "task").iterdir()))

    before = holdings()
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(cut, range(1000)))
    eventually(lambda: http.metric("http_connections") == 1 and http.open_jobs() == 0)
    assert http.metric("http_buffer_bytes") == http.metric("jobs_running") == 0
    eventually(lambda: holdings() == before)
    run = http.server.stop()  # a sanitizer's report of a leak would fail it
    assert run["dropped"] > 0 and run["failed"] == 0


@pytest.mark.skipif(not (FAKES / "libplugin.so").exists(), reason="needs the CUDA Toolkit")
def test_a_gpu_fault_is_told_to_the_client_that_waits(serve, sofrito):
    fault = sofrito.folder / "fault"
    env = {**os.environ, "LD_LIBRARY_PATH": str(FAKES), "FAKE_CUDA_FAULT": str(fault)}
    workload = f"[model own]\nplugin = {FAKES / 'libplugin.so'}\n"
    http = start(serve, "--backend=gpu", workload=workload, env=env)
    assert http.call("POST", "/v2/models/own/infer", b"a", {JSON_LENGTH: 0}).status == 200
    fault.touch()
    assert_refused(http.infer("own", b"a", {JSON_LENGTH: 0}), 500, "the server failed")
    http.server.end(status=1)
