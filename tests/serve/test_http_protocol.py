"""The Open Inference Protocol on the simulator, through Triton's own client and as plain HTTP."""

import json
import socket
import time
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pytest
import tritonclient.http as triton
from support.http_serving import JSON_LENGTH, NO_INPUTS, pair, plain, start, triton_inputs
from support.serving import STEPPED, submit
from tritonclient.utils import InferenceServerException, triton_to_np_dtype

EXAMPLES = Path(__file__).parents[2] / "workloads" / "examples"


def test_tritons_client_gets_health_metadata_and_configuration(serve):
    with start(serve).triton() as client:
        assert client.is_server_live() and client.is_server_ready()
        assert client.is_model_ready("pair") and client.is_model_ready("pair", "1")
        assert not client.is_model_ready("pair", "2") and not client.is_model_ready("other")
        assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
        names = [model["name"] for model in client.get_model_repository_index()]
        assert names == ["pair", "plain", "slow", "endless"]
        assert client.get_model_metadata("pair", "1") == {
            "name": "pair",
            "platform": "sofrito_sim",
            "versions": ["1"],
            "inputs": [
                {"name": "image", "datatype": "FP32", "shape": [-1, 2, 3]},
                {"name": "ids", "datatype": "INT64", "shape": [-1, 2]},
            ],
            "outputs": [
                {"name": "scores", "datatype": "FP16", "shape": [-1, 5]},
                {"name": "label", "datatype": "INT32", "shape": [-1, 1]},
            ],
        }
        batched, single = client.get_model_config("pair"), client.get_model_config("plain")
        assert batched["max_batch_size"] == 1024
        assert batched["dynamic_batching"]["preferred_batch_size"] == [4]
        assert [(x["data_type"], x["dims"]) for x in batched["input"]] == [
            ("TYPE_FP32", [2, 3]),
            ("TYPE_INT64", [2]),
        ]
        assert single["max_batch_size"] == 0 and single["input"][0]["dims"] == [2, 2]
        with pytest.raises(InferenceServerException, match='no model "piar"; did you mean "pair"'):
            client.get_model_metadata("piar")


@pytest.mark.parametrize("binary", [False, True])
def test_each_row_is_a_job_and_the_rows_of_a_request_share_a_batch(serve, binary):
    http = start(serve)
    arrays = {"ids": np.ones((3, 2), np.int64), "image": np.ones((3, 2, 3), np.float32)}
    inputs = triton_inputs(arrays, lambda name: binary)
    with http.triton() as client:
        wanted = [triton.InferRequestedOutput("scores", binary_data=binary)]
        result = client.infer("pair", inputs, outputs=wanted, request_id='a "b"')
        assert result.get_response()["id"] == 'a "b"'
        assert ("data" not in result.get_output("scores")) == binary
        assert result.as_numpy("scores").tobytes() == bytes(3 * 5 * 2)
        assert result.as_numpy("label") is None
        assert client.infer("pair", inputs).as_numpy("label").shape == (3, 1)

        (stats,) = client.get_inference_statistics("pair")["model_stats"]
        assert (stats["inference_count"], stats["execution_count"]) == (6, 2)
        assert [batch["batch_size"] for batch in stats["batch_stats"]] == [3]
        assert abs(stats["last_inference"] / 1e3 - time.time()) < 60
        assert len(client.get_inference_statistics()["model_stats"]) == 4
    assert http.server.stop()["done"] == 6
    ((latency_ns,),) = http.server.rows("SELECT sum(finish_ns - arrival_ns) FROM jobs")
    assert stats["inference_stats"]["success"] == {"count": 6, "ns": latency_ns}


def test_rows_beyond_a_batch_are_more_batches(serve):
    http = start(serve)
    status, answer = http.infer("pair", pair(10))
    assert status == 200 and answer["outputs"][0]["shape"] == [10, 5]
    assert http.metric("batch_size_sum") == 10 and http.metric("batch_size_count") >= 3


@pytest.mark.parametrize(
    ("tensors", "most_rows", "shape"),
    [
        ("input = 1x2\noutput = 1x3", 1024, [-1, 2]),
        ("input = 1\noutput = 1x3", 1024, [-1, 1]),
        ("input = 1x2\noutput = 3", 0, [1, 2]),
        ("input = 1x2, 2x2\noutput = 1x3", 0, [1, 2]),
    ],
)
def test_a_model_without_batches_has_rows_if_all_its_tensors_do(serve, tensors, most_rows, shape):
    with start(serve, workload=f"[model a]\nblock_time = 9us\n{tensors}\n").triton() as client:
        config = client.get_model_config("a")
        assert config["max_batch_size"] == most_rows and "dynamic_batching" not in config
        assert client.get_model_metadata("a")["inputs"][0]["shape"] == shape


@pytest.mark.parametrize("name", ["light", "batched", "heavy", "text"])
def test_a_shipped_workload_takes_and_gives_tensors(serve, name):
    http = start(serve, workload=(EXAMPLES / f"{name}.ini").read_text())
    jobs = 0
    with http.triton() as client:
        for model in (entry["name"] for entry in client.get_model_repository_index()):
            metadata = client.get_model_metadata(model)
            (given,), (wanted,) = metadata["inputs"], metadata["outputs"]
            rows, job_count = (3, 3) if given["shape"][0] == -1 else (given["shape"][0], 1)
            array = np.zeros([rows, *given["shape"][1:]], triton_to_np_dtype(given["datatype"]))
            result = client.infer(model, triton_inputs({given["name"]: array}, lambda name: True))
            assert result.as_numpy(wanted["name"]).shape == (rows, *wanted["shape"][1:])
            jobs += job_count
    assert http.server.stop()["done"] == jobs


def test_members_come_in_any_order_and_unknown_ones_are_passed_over(serve):
    tensor = {"data": [[1, 2], [3.0, -128]], "other": {"name": [{"shape": 1}]}, "shape": [2, 2]}
    tensor |= {"parameters": None, "datatype": "INT8", "name": "x"}
    body = {"outputs": [], "parameters": {"priority": 1}, "id": None, "inputs": [tensor]}
    assert start(serve).infer("plain/versions/1", body) == (
        200,
        {
            "model_name": "plain",
            "model_version": "1",
            "outputs": [{"name": "y", "datatype": "FP32", "shape": [3], "data": [0, 0, 0]}],
        },
    )


def binary(size, tail, **changes):
    head = json.dumps(plain(**{"data": None, "parameters": {"binary_data_size": size}, **changes}))
    return head.encode() + tail, {JSON_LENGTH: len(head)}


UNEQUAL_ROWS = {"inputs": [pair(2)["inputs"][0], pair(3)["inputs"][1]]}
TRANSPOSED = pair(1)
TRANSPOSED["inputs"][0]["data"] = [[[1, 2], [3, 4], [5, 6]]]

BAD_REQUESTS = [
    ("plain", b"", None, "JSON is not valid"),
    ("plain", b'{"inputs": [1 2]}', None, "each input must be an object"),
    ("plain", b'{"inputs": []} x', None, "JSON is not valid at byte 16"),
    ("plain", b"[]", None, "the request must be an object"),
    ("plain", b'{"a":' + b"[" * 64, None, "nested more than 64 deep"),
    ("plain", {}, None, 'input "x" is missing'),
    ("plain", {"inputs": plain()["inputs"] * 2}, None, 'input "x" is listed twice'),
    ("plain", plain(name="z"), None, 'no input "z"; it has "x"'),
    ("plain", plain(name=None), None, "an input has no name"),
    ("plain", plain(datatype="FP32"), None, 'datatype is "FP32", and the model takes INT8'),
    ("plain", plain(shape=[1, 2, 2]), None, "shape is [1, 2, 2], and the model takes [2, 2]"),
    ("plain", plain(shape=None), None, "no shape"),
    ("plain", plain(shape=[2, -2]), None, "whole number from 0 up, not -2"),
    ("plain", plain(shape=[1] * 17), None, "more than 16 dimensions"),
    ("plain", plain(data=None), None, "needs either data or"),
    ("plain", plain(data=[1, 2, 3]), None, "3 elements, and its shape has 4"),
    ("plain", plain(data=[1] * 5), None, "more than the 4 elements"),
    ("plain", plain(data=[1, 2, 3, 128]), None, "element 3 is 128, which is no value of INT8"),
    ("plain", plain(data=[1, 2.5, 3, 4]), None, "element 1 is 2.5"),
    ("plain", plain(data=["1", 2, 3, 4]), None, 'element 0 is "1"'),
    ("plain", plain(data=[None, 2, 3, 4]), None, "element 0 is null"),
    ("plain", plain(data=[[1, 2, 3], [4]]), None, "does not follow its shape"),
    ("plain", plain() | {"outputs": [{"name": "x"}]}, None, 'no output "x"; it has "y"'),
    ("plain", plain() | {"outputs": [{"name": "y"}] * 2}, None, 'output "y" is listed twice'),
    ("plain", plain() | {"parameters": {"sequence_id": 1}}, None, "sequence_id is not supported"),
    ("plain", plain(parameters={"shared_memory_region": "a"}), None, "is not supported"),
    ("plain", *binary(5, bytes(5)), "binary_data_size is 5, and its shape and type take 4"),
    ("plain", *binary(4, bytes(3)), "ends after 3 of its 4 bytes"),
    ("plain", *binary(4, bytes(6)), "last 2 bytes belong to no input"),
    ("plain", *binary(4, bytes(4), data=[1, 2, 3, 4]), "needs either data or"),
    ("plain", binary(4, b"")[0], None, f"needs the header {JSON_LENGTH}"),
    ("plain", plain(), {JSON_LENGTH: 9999}, "the body has only"),
    ("plain", plain(), {JSON_LENGTH: -1}, "must be a number of bytes"),
    ("plain", bytes(5), {JSON_LENGTH: 0}, "whole rows"),
    ("plain", bytes(8), {JSON_LENGTH: 0}, "it has 2 rows"),
    ("pair", pair(0), None, "it has 0 rows"),
    ("pair", pair(1025), None, "it has 1025 rows, and a request takes from 1 to 1024"),
    ("pair", UNEQUAL_ROWS, None, "3 rows, and the input before it has 2"),
    ("pair", TRANSPOSED, None, 'input "image": the array that starts at element 0'),
]


def test_a_bad_request_is_told_what_is_wrong_and_makes_no_job(serve):
    http = start(serve)
    for model, body, headers, reason in BAD_REQUESTS:
        status, answer = http.infer(model, body, headers)
        assert status == 400 and reason in answer["error"], (body, answer)
    assert http.metric("jobs_total") == http.metric("http_buffer_bytes") == 0
    assert http.infer("plain", *binary(4, bytes(4)))[0] == 200


def test_what_is_left_out_says_so(serve):
    http = start(serve)
    for method, path, status, reason in [
        ("POST", "/v1/chat/completions", 501, "the OpenAI API is left out"),
        ("GET", "/v1/models", 501, "the OpenAI API is left out"),
        ("POST", "/v2/models/pair/generate_stream", 501, "token models is left out"),
        ("POST", "/v2/models/left-out/generate", 501, "token models is left out"),
        ("GET", "/v2/models/pair/trace/setting", 501, "tracing is left out"),
        ("POST", "/inference.GRPCInferenceService/ModelInfer", 501, "gRPC is left out"),
        ("POST", "/v2/repository/models/pair/load", 501, "unloading models is left out"),
        ("GET", "/v2/models/pair/infer", 405, "takes POST"),
        ("GET", "/v2/models/pair/versions/12", 404, "its only version is 1"),
        ("GET", "/", 404, "this server has /v2"),
    ]:
        answer = http.json(method, path)
        assert answer[0] == status and reason in answer[1]["error"], answer
    assert http.infer("plain", plain(), {"Content-Encoding": "gzip"})[0] == 415


@pytest.mark.parametrize("arrivals", ["poisson", "log.csv"])
def test_a_token_model_is_left_out_and_the_others_are_served(serve, sofrito, arrivals):
    (sofrito.folder / "log.csv").write_text("arrival_ms,model\n0,chat\n1,quick\n2,chat\n")
    workload = f"[workload]\narrivals = {arrivals}\nrate = 9\n[model quick]\nblock_time = 1us\n"
    workload += "[model chat]\nstep_costs = llama3_8b\nprompt_tokens = 9\noutput_tokens = 9\n"
    http = start(serve, workload=workload)
    for method, path in ("POST", "/v2/models/chat/infer"), ("GET", "/v2/models/chat"):
        status, answer = http.json(method, path)
        assert status == 501 and '"chat" is a token model' in answer["error"]
    assert http.json("GET", "/v2/models/chatter")[0] == 404
    assert http.infer("quick", NO_INPUTS)[0] == 200


def test_a_grpc_call_ends_as_unimplemented(serve):
    with start(serve).connect() as connection, connection.makefile("rb") as frames:
        settings = b"\0\0\0\4\0\0\0\0\0"
        connection.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + settings)
        assert frames.read(9) == settings
        connection.sendall(b"\0\0\3\1\5\0\0\0\1" + b"\x83\x86\x84")  # a POST on stream 1
        connection.shutdown(socket.SHUT_WR)
        header, block = frames.read(9), frames.read()
    assert header == len(block).to_bytes(3, "big") + b"\1\5\0\0\0\1"
    assert b"grpc-status\x0212" in block and b"gRPC and HTTP/2 are left out" in block


def test_a_request_chooses_its_steps(serve):
    http = start(serve, workload=STEPPED)
    assert http.infer("chat", NO_INPUTS)[0] == 200
    assert http.infer("chat", NO_INPUTS | {"parameters": {"decode.count": 9}})[0] == 200
    for parameters, reason in [
        ({"prefill.size": 513}, "prefill.size is 513, and the largest profile takes 512"),
        ({"prefill.count": 0, "decode.count": 0}, "no steps"),
        ({"decode.count": 2**40}, "at most 1000000"),
    ]:
        status, answer = http.infer("chat", NO_INPUTS | {"parameters": parameters})
        assert status == 400 and reason in answer["error"]
    http.server.stop()
    assert http.server.rows("SELECT steps FROM jobs ORDER BY job") == [(4,), (10,)]


def test_metrics_count_the_jobs_of_both_front_ends_as_the_log_does(serve):
    http = start(serve)
    assert http.infer("pair", pair(4))[0] == http.infer("pair", pair(3))[0] == 200
    assert http.infer("slow", NO_INPUTS)[0] == 200
    with http.server.connect() as client:
        assert submit(client, "pair").wait(20)
    families = {family.name: family for family in http.families()}
    assert families["sofrito_jobs"].type == "counter"
    assert http.metric("jobs_total", model="pair", outcome="done") == 8
    assert http.metric("http_responses_total", code="200") >= 3
    sizes = {
        s.labels.get("le", s.name): s.value for s in families["sofrito_batch_size"].samples[:6]
    }
    assert list(sizes.items())[:4] == [("1", 1), ("2", 1), ("4", 3), ("+Inf", 3)]
    assert sizes["sofrito_batch_size_sum"] == 8
    http.server.stop()
    for name, end in [("latency", "finish_ns"), ("wait", "start_ns")]:
        logged = [ns / 1e9 for (ns,) in http.server.rows(f"SELECT {end} - arrival_ns FROM jobs")]
        totals = {}
        for sample in families[f"sofrito_job_{name}_seconds"].samples:
            key = sample.labels.get("le", sample.name.rpartition("_")[2])
            totals[key] = totals.get(key, 0) + sample.value
        assert totals.pop("sum") == pytest.approx(sum(logged))
        assert totals.pop("count") == 9
        assert totals == {bound: sum(s <= float(bound) for s in logged) for bound in totals}


def test_model_names_stay_text_in_paths_and_labels(serve):
    names = ['a"} 1\\n', "org", "org/bert", "org/bert/x", "größe 50%+1?", "infer"]
    http = start(serve, workload="".join(f"[model {name}]\nblock_time = 9us\n" for name in names))
    with http.triton() as client:
        for name in names:
            assert client.get_model_metadata(name)["name"] == name
            assert client.infer(name, []).get_response()["model_name"] == name
            assert http.infer(quote(name, safe=""), NO_INPUTS)[1]["model_name"] == name
            assert http.metric("jobs_total", model=name) == 2
