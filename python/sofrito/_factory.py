"""Builds and captures the model that a workload's `torch` and `input` keys describe."""

import contextlib
import importlib
import importlib.util
import re
import sys
from pathlib import Path
from typing import Any

import torch

from ._capture import Captured, as_arguments, naming_failures
from ._capture_steps import CapturedSteps
from ._errors import CaptureError
from ._library import Capture, Wanted, library
from ._steps import Steps

# The backend uses their graphs until the process ends.
_captured: dict[tuple[object, ...], Captured] = {}


def capture_workload_model(wanted: Wanted) -> Capture:
    key = (wanted.name, wanted.source, wanted.shapes, *wanted.profiles, *wanted.batch_sizes)
    key += (bytes(wanted.tokens or b""),)
    # Standard output is for the results.
    with contextlib.redirect_stdout(sys.stderr):
        if key not in _captured:
            _captured[key] = capture_tokens(wanted) if wanted.tokens else capture(wanted)
        graphs = _captured[key].replicas(wanted.replicas, wanted.profile)
    for replica in graphs.replicas[: graphs.replica_count]:
        library().sf_python_keep_graph(replica.graph)
    return graphs


def capture_tokens(wanted: Wanted) -> Captured:
    """Under other limits, as in a sweep, it keeps its weights."""
    assert wanted.tokens
    with naming_failures(wanted.name, "built"):
        from ._capture_tokens import CapturedTokens  # only these need Transformers

        alike = (
            x for key, x in reversed(_captured.items()) if key[:2] == (wanted.name, wanted.source)
        )
        earlier = next((x for x in alike if isinstance(x, CapturedTokens)), None)
        torch.manual_seed(0)
        model = earlier.module if earlier else make(wanted.source)
    return CapturedTokens(wanted.name, model, wanted.tokens, earlier)


def capture(wanted: Wanted) -> Captured:
    with naming_failures(wanted.name, "built"):
        module, inputs = build(wanted.source, wanted.shapes)
    captured: Captured
    if isinstance(module, Steps):
        captured = CapturedSteps(wanted.name, module, wanted.profiles)
    elif len(wanted.profiles) > 1 and not wanted.batch_sizes:
        raise CaptureError(
            f'model "{wanted.name}" has several profiles, so its function must give a sofrito.Steps'
        )
    else:
        captured = Captured(wanted.name, module, *as_arguments(inputs))
    captured.rebatch(wanted.batch_sizes)
    return captured


def make(source: str) -> Any:
    made = find(source)
    return made if isinstance(made, torch.nn.Module | Steps) else made()


def build(source: str, shapes: str) -> tuple[Any, Any]:
    """The module and its example inputs. `shapes` comes before the function's own inputs."""
    torch.manual_seed(0)
    inputs = parse_inputs(shapes) if shapes else None
    made = make(source)
    if isinstance(made, Steps):
        if shapes:
            raise CaptureError("its replicas have their own inputs; remove `input`")
        return made, None
    module, own_inputs = made if isinstance(made, tuple) else (made, None)
    if inputs is None:
        if own_inputs is None:
            raise CaptureError(
                f"{source} gives no example inputs; return (module, inputs), or add a key such as "
                "`input = 1x3x224x224`"
            )
        return module, own_inputs
    types = [tensor.dtype for tensor in inputs if tensor.is_floating_point()]
    if types and own_inputs is None and isinstance(module, torch.nn.Module):
        module.to(types[0])
    return module, inputs


def find(source: str) -> Any:
    place, _, attribute = source.rpartition(":")
    found: Any = (
        import_file(Path(place)) if place.endswith(".py") else importlib.import_module(place)
    )
    for part in attribute.split("."):
        found = getattr(found, part)
    return found


def import_file(path: Path) -> Any:
    """Imports a file that, like a script, can import those beside it."""
    path = path.resolve()
    name = "_sofrito_" + re.sub(r"\W", "_", str(path))
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader
        sys.path.insert(0, str(path.parent))
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def parse_inputs(shapes: str) -> tuple[Any, ...]:
    """Random tensors from text such as "1x3x224x224 float16, mask: 1x128 int64"."""
    return tuple(random_tensor(text.rpartition(":")[2].strip()) for text in shapes.split(","))


def random_tensor(text: str) -> Any:
    match = re.fullmatch(r"(\d+(?:\s*[x×]\s*\d+)*)(?:\s+(?:torch\.)?(\w+))?", text.lower())
    dtype = match and getattr(torch, match[2] or "float32", None)
    if not match or not isinstance(dtype, torch.dtype):
        raise CaptureError(
            f'input: "{text}" is not a shape and a type, such as 1x3x224x224 float16'
        )
    shape = [int(size) for size in re.findall(r"\d+", match[1])]
    # 0 and 1 are valid as token ids and as a mask.
    return (torch.randn(shape) if dtype.is_floating_point else torch.randint(2, shape)).to(dtype)
