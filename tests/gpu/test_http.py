"""HTTP on a real GPU, with the plug-in of rows.cu."""

import numpy as np
import pytest
import tritonclient.http as triton
from conftest import PROGRAM, has_gpu
from support.http_serving import start, through_shared_memory, triton_inputs

from sofrito.client import ServedTensor

PLUGIN = PROGRAM.parent / "tests" / "rows.so"

pytestmark = pytest.mark.skipif(not (PLUGIN.exists() and has_gpu()), reason="needs a GPU")

WORDS = 32768
WORKLOAD = f"""
[model own]
plugin = {PLUGIN}
max_batch = 4
input = words: 1x{WORDS} uint32, bytes: 1x7 uint8
output = words: 1x{WORDS} uint32, bytes: 1x7 uint8, sms: 1x256 uint32
"""


@pytest.mark.parametrize("binary", [False, True])
def test_outputs_are_bit_equal_to_a_shared_memory_clients_and_in_their_rows(serve, binary):
    http = start(serve, "--backend=gpu", workload=WORKLOAD)
    random = np.random.default_rng(1)
    arrays = {
        "words": random.integers(2**32, size=(4, WORDS), dtype=np.uint32),
        "bytes": random.integers(2**8, size=(4, 7), dtype=np.uint8),
    }

    def infer(rows):
        inputs = triton_inputs({name: x[rows] for name, x in arrays.items()}, lambda name: binary)
        outputs = [triton.InferRequestedOutput(name, binary) for name in arrays]
        result = client.infer("own", inputs, outputs=outputs)
        return [result.as_numpy(name).tobytes() for name in arrays]

    with http.triton() as client, http.server.connect() as local:
        assert client.get_model_metadata("own")["platform"] == "sofrito_real"
        alone = through_shared_memory(local, "own", [x[:1] for x in arrays.values()])
        assert infer(slice(1)) == alone[:2]
        # The plug-in adds its batch's size to each word.
        together = [3 * arrays["words"] + 4, arrays["bytes"] + 1]
        assert infer(slice(4)) == [x.tobytes() for x in together]
    assert http.server.stop()["failed"] == 0


@pytest.mark.parametrize(
    ("key", "tensor", "warns"),
    [
        ("", ("input1", "uint8", (7,)), False),
        (f"input = {WORDS} uint32, flags: 1x7 bool", ("flags", "bool", (1, 7)), False),
        (f"input = {WORDS} uint32, flags: 2 bool", ("flags", "uint8", (7,)), True),
        ("input = nonsense", ("input1", "uint8", (7,)), True),
    ],
    ids=range(4),
)
def test_a_buffer_is_bytes_unless_a_key_of_its_size_describes_it(serve, key, tensor, warns):
    server = serve("--backend=gpu", workload=f"[model own]\nplugin = {PLUGIN}\n{key}\n")
    with server.connect() as client:
        assert client.models["own"].inputs[1] == ServedTensor(*tensor)
    assert ("`input` does not describe" in server.said) == warns
