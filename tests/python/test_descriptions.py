"""What a server says of a PyTorch model's tensors."""

from collections import namedtuple

import pytest

torch = pytest.importorskip("torch")

from sofrito._capture import Tree, call_tree  # noqa: E402


def read(described):
    return [(x.name, x.type, x.shape[: x.rank], x.bytes) for x in described]


def test_a_keyword_names_an_input_and_its_shape_is_in_the_order_of_memory():
    image = torch.zeros(1, 3, 4, 5).half().to(memory_format=torch.channels_last)
    call = call_tree((image, 7), {"mask": torch.ones(1, 2, dtype=torch.bool)})
    assert read(call.describe(call.tensors)) == [
        (None, b"float16", [1, 4, 5, 3], 120),
        (b"mask", b"bool", [1, 2], 2),
    ]


def test_keys_and_fields_name_the_outputs_which_are_row_major():
    pair = namedtuple("pair", "low high")(torch.zeros(2, 3).T, torch.tensor(1))
    assert read(Tree({"range": pair, "layers": [torch.zeros([2] * 9)]}).describe()) == [
        (b"range.low", b"float32", [3, 2], 24),
        (b"range.high", b"int64", [], 8),
        (b"layers.0", b"float32", [2] * 7 + [4], 2048),
    ]


def test_a_name_that_two_tensors_would_share_goes_to_neither():
    outputs = Tree([{"boxes": torch.zeros(1)}, {"boxes": torch.zeros(1)}])
    assert [x.name for x in outputs.describe()] == [None, None]


def test_a_tensor_that_is_given_twice_has_both_of_its_names():
    last = torch.zeros(1)
    outputs = Tree({"last_hidden_state": last, "hidden_states": (torch.zeros(1), last)})
    names = [x.name for x in outputs.describe()]
    assert names == [b"last_hidden_state", b"hidden_states.0", b"hidden_states.1"]
