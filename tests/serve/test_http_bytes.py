"""Tensors arrive as they were sent. The server of echo.c gives each job its inputs back."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
import tritonclient.http as triton
from conftest import PROGRAM, Sofrito
from support.http_serving import JSON_LENGTH, start, through_shared_memory, triton_inputs
from tritonclient.utils import np_to_triton_dtype

TYPES = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
TYPES += ["bool", "float16", "float32", "float64"]


@pytest.fixture
def start_echo(serve, sofrito):
    command = Sofrito(sofrito.folder, (PROGRAM.parent / "tests" / "echo_server",))

    def start_with(types, width, *arguments):
        """Each tensor is named for its type, and has that many elements in a row."""
        tensors = ", ".join(f"{name}: 1x{width} {name}" for name in types)
        workload = "[model echo]\nblock_time = 9us\nmax_batch = 8\n"
        workload += f"input = {tensors}\noutput = {tensors}\n"
        sizes = " ".join(str(width * np.dtype(name).itemsize) for name in types)
        env = {**os.environ, "ECHO_BYTES": sizes}
        return start(serve, *arguments, workload=workload, env=env, command=command)

    return start_with


def draw(random, name, shape):
    """Any finite values, with the type's extremes among them."""
    if name == "bool":
        return random.random(shape) < 0.5
    values = np.frombuffer(random.bytes(np.prod(shape) * np.dtype(name).itemsize), name).copy()
    limits = np.finfo(name) if "float" in name else np.iinfo(name)
    values[~np.isfinite(values)] = -0.0
    values[:2] = limits.min, limits.max
    return values.reshape(shape)


def test_every_type_comes_back_in_any_encoding_as_it_does_through_shared_memory(start_echo):
    http = start_echo(TYPES, 7)
    random = np.random.default_rng(1)
    encodings = [lambda name: True, lambda name: False, lambda name: random.random() < 0.5]
    with http.triton() as client, http.server.connect() as local:
        for rows in (1, 3, 8, 19):
            arrays = {name: draw(random, name, (rows, 7)) for name in TYPES}
            expected = through_shared_memory(local, "echo", arrays.values())
            assert expected == [array.tobytes() for array in arrays.values()]
            for binary_in in encodings:
                for binary_out in encodings:
                    shuffled = {str(name): arrays[name] for name in random.permutation(TYPES)}
                    outputs = [triton.InferRequestedOutput(n, binary_out(n)) for n in TYPES[::-1]]
                    result = client.infer("echo", triton_inputs(shuffled, binary_in), "", outputs)
                    assert [result.as_numpy(name).tobytes() for name in TYPES] == expected


def test_tritons_client_reads_infinities_and_nans_from_json(start_echo):
    arrays = {"float32": np.array([[np.inf, -np.inf, np.nan]], np.float32)}
    with start_echo(["float32"], 3).triton() as client:
        as_json = [triton.InferRequestedOutput("float32", binary_data=False)]
        result = client.infer("echo", triton_inputs(arrays, lambda name: True), outputs=as_json)
    np.testing.assert_array_equal(result.as_numpy("float32"), arrays["float32"])


def test_rows_keep_their_order_in_a_model_without_batches(start_echo):
    http = start_echo(["uint8"], 5, "--set=echo.max_batch=1")
    response = http.call("POST", "/v2/models/echo/infer", bytes(range(250)), {JSON_LENGTH: 0})
    assert response.body[int(response.getheader(JSON_LENGTH)) :] == bytes(range(250))
    assert http.server.stop()["done"] == 50


def describe(name, width):
    return {"name": name, "datatype": np_to_triton_dtype(np.dtype(name)), "shape": [1, width]}


def echo_as_json(http, name, data):
    """The bytes that the JSON numbers became."""
    tensor = describe(name, len(data))
    body = {"inputs": [tensor | {"data": [data]}], "parameters": {"binary_data_output": True}}
    text = json.dumps(body).replace("Infinity", "2e308").replace("NaN", "null")
    response = http.call("POST", "/v2/models/echo/infer", text)
    assert response.status == 200, response.body
    return response.body[int(response.getheader(JSON_LENGTH)) :]


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.filterwarnings("ignore:invalid value")
def test_every_16_bit_float_is_written_and_read_as_numpy_does(start_echo, dtype):
    name = np.dtype(dtype).name
    http = start_echo([name], 2**16)
    every = np.arange(2**16, dtype=np.uint16).view(dtype)
    tensor = describe(name, 2**16)
    head = json.dumps({"inputs": [tensor | {"parameters": {"binary_data_size": 2**17}}]})
    status, answer = http.infer("echo", head.encode() + every.tobytes(), {JSON_LENGTH: len(head)})
    assert status == 200
    canonical = np.where(np.isnan(every), dtype("nan"), every).astype(dtype).tobytes()
    written = answer["outputs"][0]["data"]
    assert np.array(written, np.float32).astype(dtype).tobytes() == canonical
    assert echo_as_json(http, name, written) == canonical

    # Halfway between neighbours, rounding goes to the even one.
    finite = np.sort(every[np.isfinite(every)].astype(np.float64))
    ties = np.resize((finite[:-1] + finite[1:]) / 2, 2**16)
    assert echo_as_json(http, name, ties.tolist()) == ties.astype(dtype).tobytes()


def test_a_value_just_past_its_type_is_refused(start_echo):
    http = start_echo(TYPES, 1)
    past = {"bool": [2], "float16": [65520], "float32": [-3.5e38], "float64": [True]}
    past |= {n: [np.iinfo(n).min - 1, np.iinfo(n).max + 1] for n in TYPES if n not in past}
    tensors = [describe(name, 1) for name in TYPES]
    for name, values in past.items():
        for value in values:
            inputs = [x | {"data": [value if x["name"] == name else 0]} for x in tensors]
            status, answer = http.infer("echo", {"inputs": inputs})
            assert status == 400 and f'input "{name}": element 0' in answer["error"]


def test_clients_whose_rows_share_batches_and_buffers_each_get_their_own(start_echo):
    # There is little room, so buffers are reused all the time.
    http = start_echo(["uint8"], 1001, "--client-memory=100kB", "--set=echo.batch_delay=2ms")

    def send_many(seed):
        random = np.random.default_rng(seed)
        for _ in range(25):
            rows = random.bytes(1001 * random.integers(1, 9))
            response = http.call("POST", "/v2/models/echo/infer", rows, {JSON_LENGTH: 0})
            assert response.body[int(response.getheader(JSON_LENGTH)) :] == rows

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(send_many, range(3)))
    assert http.metric("http_buffer_bytes") == 0
