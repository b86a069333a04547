"""Which PyTorch models may be batched. These checks need PyTorch, but no GPU."""

import pytest

from sofrito import CaptureError

torch = pytest.importorskip("torch")
batching = pytest.importorskip("sofrito._batching")


def check(function, *examples, jobs=3):
    def call(inputs):
        return [function(*inputs)]

    examples = list(examples)
    with torch.no_grad():
        alone = call([x.clone() for x in examples])
        batching.check_inputs(examples)
        batching.check_shapes(alone, call([batching.join([x] * jobs) for x in examples]), jobs)
        batching.check_independence(call, examples, alone, jobs)


def attention(batch_first):
    torch.manual_seed(0)
    return torch.nn.TransformerEncoderLayer(8, 2, 16, batch_first=batch_first).eval()


def test_models_whose_rows_are_their_own_pass():
    torch.manual_seed(0)
    check(attention(batch_first=True), torch.randn(2, 5, 8))
    check(torch.nn.Embedding(10, 4), torch.randint(10, (1, 6)))
    check(torch.nn.BatchNorm2d(3).eval(), torch.randn(1, 3, 4, 4))
    check(lambda x: x.relu_().argmax(1), torch.randn(1, 9))
    check(lambda x: x.flatten(0, 1), torch.randn(1, 3, 2))
    check(lambda x, mask: x.masked_fill(mask, -torch.inf), torch.randn(1, 4), torch.eye(1, 4) > 0)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: x.sum(), r"output 0 has the shape \(\) for one job"),
        (lambda x: x.transpose(0, 1), r"\(5, 1, 8\) for one job, and \(5, 3, 8\) for 3"),
        (lambda x: x - x.mean(), "depends on the other jobs"),
        (lambda x: x.cummax(0).values, "depends on the other jobs"),
        (lambda x: x.flip(0), "depends on the other jobs"),
        (lambda x: x / len(x), "not the same in a batch as alone"),
        (attention(batch_first=False), "depends on the other jobs"),
    ],
)
def test_models_that_mix_rows_are_refused(function, reason):
    torch.manual_seed(0)
    with pytest.raises(CaptureError, match=reason):
        check(function, torch.randn(1, 5, 8))


def test_inputs_without_rows_are_refused():
    with pytest.raises(CaptureError, match="input 0 is a scalar"):
        check(torch.sin, torch.tensor(1.0))
    with pytest.raises(CaptureError, match="input 0 is not stored row by row"):
        check(torch.sin, torch.ones(2, 3).t())


def test_a_jobs_bytes_are_its_row_of_a_batch_in_any_layout():
    jobs = [torch.randn(2, 3, 4, 5).to(memory_format=torch.channels_last) for _ in range(3)]
    stored = bytes(batching.join(jobs).untyped_storage())
    assert stored == b"".join(bytes(job.untyped_storage()) for job in jobs)
