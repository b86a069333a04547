"""The names, types and shapes that a server gives its clients."""

from support.serving import new_name

from sofrito.client import ServedTensor


def served(serve, keys):
    server = serve(workload=f"[model own]\n{keys}\n")
    with server.connect() as client:
        return client.models["own"]


def test_the_keys_describe_a_simulated_models_tensors(serve):
    keys = "block_time = 1us\ninput = the image: 1x3x8x8 torch.Half, 5 long\noutput = 1x10"
    model = served(serve, keys)
    assert model.inputs == (
        ServedTensor("the image", "float16", (1, 3, 8, 8)),
        ServedTensor("input1", "int64", (5,)),
    )
    assert model.outputs == (ServedTensor("output0", "float32", (1, 10)),)


def test_dimensions_past_the_eighth_are_merged(serve):
    model = served(serve, "block_time = 1us\ninput = 1x1x1x1x1x1x2x3x5x7 uint8")
    assert model.inputs[0].shape == (1, 1, 1, 1, 1, 1, 2, 105)
    assert model.input_bytes == (210,)


def test_two_tensors_of_one_name_are_refused(sofrito):
    key = "--set=resnet18.input=input1: 4, 4"
    said = sofrito("serve", "light", "--name", new_name(), key, status=2).stderr
    assert 'model "resnet18": input: two tensors are named "input1"' in said
