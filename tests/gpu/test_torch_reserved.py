"""BERT beside large matrix products, in each way that bench/partitions.py runs them."""

import pytest
from support.torch_models import own_graph_outputs, tensors_of, transformer

from sofrito import Scheduler

torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    pytest.skip("there is no GPU", allow_module_level=True)

JOBS = 20


def products():
    with torch.device("cuda"):
        layers = torch.nn.Sequential(*(torch.nn.Linear(4096, 4096) for _ in range(8))).half()
    return layers, lambda: torch.randn(2048, 4096, device="cuda", dtype=torch.half)


@pytest.mark.parametrize(
    ("policy", "keys"), [("streams", {}), ("priority", {}), ("streams", {"partition": "others"})]
)
def test_each_output_equals_that_of_the_models_own_graph(policy, keys):
    (bert, text), (gemm, matrix) = transformer(), products()
    texts, matrices = [text()[:1] for _ in range(JOBS)], [matrix() for _ in range(JOBS)]
    with Scheduler(policy, partitions={"reserved": 16, "others": "rest"}) as scheduler:
        urgent = scheduler.add("bert", bert, texts[0], priority=5)
        background = scheduler.add("gemm", gemm, matrices[0], replicas=2, **keys)
        background_jobs = [background.submit(x) for x in matrices]
        urgent_outputs = [urgent.submit(x).result(timeout=60) for x in texts]
    outputs = urgent_outputs + [job.result() for job in background_jobs]
    expected = own_graph_outputs(bert, texts) + own_graph_outputs(gemm, matrices)
    for output, tensors in zip(outputs, expected, strict=True):
        assert all(map(torch.equal, tensors_of(output), tensors))
