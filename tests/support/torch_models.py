"""Real models for the GPU tests, and what their own CUDA graphs make of their inputs."""

import pytest

torch = pytest.importorskip("torch")


def vision_model(function, batch, size, dtype):
    models = pytest.importorskip("torchvision.models")
    options = {"init_weights": False} if function in ("googlenet", "inception_v3") else {}
    with torch.device("cuda"):
        module = getattr(models, function)(**options)
    # Untrained, some would give every input the same output: ViT's head starts at zero, and
    # activations vanish or overflow under BatchNorm's initial statistics.
    for layer in module.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
        if isinstance(layer, torch.nn.Linear):
            layer.reset_parameters()
    with torch.no_grad():
        module(torch.randn(4, 3, size, size, device="cuda"))
    return module.to(dtype), lambda: torch.randn(batch, 3, size, size, device="cuda", dtype=dtype)


def transformer():
    transformers = pytest.importorskip("transformers")
    with torch.device("cuda"):
        module = transformers.BertModel(transformers.BertConfig(num_hidden_layers=4))
    return module, lambda: torch.randint(1000, (2, 128), device="cuda")


def tensors_of(output):
    return [output] if isinstance(output, torch.Tensor) else list(output.values())


@torch.no_grad()
def own_graph_outputs(module, inputs):
    static = inputs[0].clone()
    module.eval()(static)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = module(static)
    results = []
    for tensor in inputs:
        static.copy_(tensor)
        graph.replay()
        results.append([part.clone() for part in tensors_of(output)])
    torch.cuda.synchronize()
    return results
