"""Talks HTTP to a server that a test has started."""

import http.client
import json
import re
import socket

import numpy as np
import tritonclient.http as triton
from prometheus_client.parser import text_string_to_metric_families
from tritonclient.utils import np_to_triton_dtype

JSON_LENGTH = "Inference-Header-Content-Length"

WORKLOAD = """
[model pair]
profile = resnet18
max_batch = 4
input = image: 1x2x3 float32, ids: 1x2 int64
output = scores: 1x5 float16, label: 1 int32
[model plain]
block_time = 20us
input = x: 2x2 int8
output = y: 3
[model slow]
kernels = 10
block_time = 30ms
[model endless]
kernels = 1000
block_time = 20ms
grain = kernel
replicas = 1
"""
NO_INPUTS = {"inputs": []}


def plain(**changes):
    tensor = {"name": "x", "datatype": "INT8", "shape": [2, 2], "data": [1, 2, 3, 4], **changes}
    return {"inputs": [{key: value for key, value in tensor.items() if value is not None}]}


def pair(rows):
    image = {"name": "image", "datatype": "FP32", "shape": [rows, 2, 3], "data": [0.5] * 6 * rows}
    ids = {"name": "ids", "datatype": "INT64", "shape": [rows, 2], "data": [7] * 2 * rows}
    return {"inputs": [image, ids]}


def raw_request(model, body):
    body = json.dumps(body).encode()
    head = f"POST /v2/models/{model}/infer HTTP/1.1\r\nHost: test\r\nContent-Length: {len(body)}"
    return head.encode() + b"\r\n\r\n" + body


def read_response(connection):
    """Its status and its JSON."""
    with http.client.HTTPResponse(connection) as response:
        response.begin()
        return response.status, json.loads(response.read())


def triton_inputs(arrays, binary):
    """`binary` says, for each name, whether to send it so."""
    inputs = []
    for name, array in arrays.items():
        inputs.append(triton.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype)))
        inputs[-1].set_data_from_numpy(array, binary_data=binary(name))
    return inputs


def through_shared_memory(client, model, arrays):
    """The bytes of each output, with a job for each row of the arrays."""
    rows = []
    for row in zip(*arrays, strict=True):
        job = client.acquire(model)
        for buffer, values in zip(job.inputs, row, strict=True):
            buffer[:] = np.asarray(values).tobytes()
        job.submit()
        assert job.wait(20)
        rows.append([bytes(output) for output in job.outputs])
        job.release()
    return [b"".join(output) for output in zip(*rows, strict=True)]


class Http:
    def __init__(self, server):
        self.server = server
        self.port = int(re.search(r"http://\S+:(\d+)", server.said)[1])

    def triton(self):
        return triton.InferenceServerClient(f"127.0.0.1:{self.port}")

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=30)

    def call(self, method, path, body=None, headers=None):
        """Its response, with what was read as `body`."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        try:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            response.body = response.read()
            return response
        finally:
            connection.close()

    def json(self, method, path, body=None, headers=None):
        body = json.dumps(body) if isinstance(body, dict) else body
        response = self.call(method, path, body, headers)
        return response.status, json.loads(response.body)

    def infer(self, model, body, headers=None):
        return self.json("POST", f"/v2/models/{model}/infer", body, headers)

    def begin(self, model, body=NO_INPUTS):
        """Sends a request, and gives its socket."""
        connection = self.connect()
        connection.sendall(raw_request(model, body))
        return connection

    def families(self):
        return list(text_string_to_metric_families(self.call("GET", "/metrics").body.decode()))

    def metric(self, name, **labels):
        """The sum of the samples that have these labels."""
        return sum(
            sample.value
            for family in self.families()
            for sample in family.samples
            if sample.name == f"sofrito_{name}" and labels.items() <= sample.labels.items()
        )

    def open_jobs(self):
        return self.metric("jobs_running") + self.metric("jobs_waiting")


def start(serve, *arguments, workload=WORKLOAD, **options):
    return Http(serve("--http", 0, *arguments, workload=workload, **options))
