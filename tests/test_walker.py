"""Nodes and saved bytes, against an independent count made with saved-tensor hooks in a plain run."""

import pytest
import torch
from helpers import script
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import graphlens
from graphlens.capture import history

SCALAR_BYTES = 8


def independent_count(forward):
    storages, parameters = {}, set()

    def pack(tensor):
        storage = tensor.untyped_storage()
        storages[storage._cdata] = storage
        if isinstance(tensor, nn.Parameter) or isinstance(tensor._base, nn.Parameter):
            parameters.add(storage._cdata)
        return storage._cdata

    with torch.autograd.graph.saved_tensors_hooks(pack, lambda key: None):
        loss = forward()
    seen, pending = set(), [loss.grad_fn]
    while pending:
        if (node := pending.pop()) is not None and node not in seen:
            seen.add(node)
            pending += [child for child, _ in node.next_functions]
    return len(seen), sum(storage.nbytes() for key, storage in storages.items() if key not in parameters)


def watched(forward, steps=6):
    """Enough steps for the traced way, the untraced way and the short way."""
    with graphlens.watch() as run:
        for _ in range(steps):
            forward().backward()
    return run.steps


def transformer():
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(32, 4, 64, batch_first=True), 2)
    return lambda: model(torch.randn(4, 16, 32)).square().mean()


def convnet():
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(True), nn.MaxPool2d(2), nn.Conv2d(8, 8, 3))
    return lambda: model(torch.randn(4, 3, 16, 16)).square().mean()


def rnn():
    model = nn.GRU(8, 32, 2)
    return lambda: model(torch.randn(20, 4, 8))[0].square().mean()


@pytest.mark.usefixtures("no_warm_up")
@pytest.mark.parametrize("build", [transformer, convnet, rnn])
def test_real_models(build):
    forward = build()
    nodes, size = independent_count(forward)
    steps = watched(forward, 8)
    assert {step.traced for step in steps} == {True, False}
    for step in steps:
        assert step.nodes == nodes
        assert step.saved_bytes == pytest.approx(size, rel=0.001)


def test_the_independent_count_can_fail():
    weight = nn.Parameter(torch.ones(100))
    assert independent_count(lambda: weight.exp().sum()) == (3, 400)
    assert independent_count(lambda: weight.exp().exp().sum()) == (4, 800)


class Cube(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x, x * x)
        return x**3

    @staticmethod
    def backward(ctx, gradient):
        return 3 * ctx.saved_tensors[1] * gradient


OPS = {
    "tanh": lambda a, b: a.tanh(),
    "product": lambda a, b: a * b,
    "matmul": lambda a, b: a @ b,
    "transpose": lambda a, b: a.t(),
    "view of a larger storage": lambda a, b: torch.cat([a, b])[2:8].sin(),
    "shared storage": lambda a, b: a.t() * a,
    "function": lambda a, b: Cube.apply(a),
    "in place": lambda a, b: (a + b).relu_(),
    "in place, with an operand": lambda a, b: (a + b).mul_(b),
    "in place on a view": lambda a, b: (c := a + b, c[:2].sigmoid_())[0],
    "scalar": lambda a, b: a * 0.5,
    "data": lambda a, b: a * torch.ones(12, 6)[:6],
}


@pytest.mark.usefixtures("no_warm_up")
@given(
    st.lists(st.tuples(st.sampled_from(sorted(OPS)), st.integers(0, 20), st.integers(0, 20)), min_size=1, max_size=12)
)
def test_random_graphs(plan):
    weight = nn.Parameter(torch.full((6, 6), 0.1))

    def forward():
        values = [weight, weight + torch.zeros(6, 6)]
        for name, first, second in plan:
            values.append(OPS[name](values[first % len(values)], values[second % len(values)]))
        return torch.stack(values).sum()

    nodes, size = independent_count(forward)
    scalars = SCALAR_BYTES * sum(name == "scalar" for name, _, _ in plan)
    for step in watched(forward):
        assert step.nodes == nodes
        assert step.saved_bytes == size + scalars or (step.at_least and step.saved_bytes <= size + scalars)


def test_sizes_follow_the_batch_although_the_structure_does_not_change(record):
    done = record(
        script("""
        weight = nn.Parameter(torch.ones(1))
        for size in [10] * 150 + [20, 10, 30]:
            (weight * torch.ones(size)).exp().sum().backward()
    """)
    )
    assert [step.saved_bytes for step in done.process.steps[-4:]] == [80, 160, 80, 240]


@pytest.mark.parametrize(("row", "new_bytes"), [("out[row]", 0), ("out[row].exp()", 4)])
def test_rows_of_a_jacobian_share_what_was_saved(record, row, new_bytes):
    done = record(
        script(f"""
        weight = nn.Parameter(torch.ones(100))
        out = weight.tanh()
        for row in range(100):
            torch.autograd.grad({row}, weight, retain_graph=True)
    """)
    )
    assert {(step.old_bytes, step.saved_bytes) for step in done.process.steps[1:]} == {(400, 400 + new_bytes)}


def test_long_history_is_counted_without_being_walked(record, monkeypatch):
    monkeypatch.setattr(history, "FIRST_CREDIT", 100)
    done = record(
        script("""
        cell, state = nn.LSTMCell(2, 4), None
        for _ in range(200):
            state = cell(torch.randn(1, 2), state)
            loss = state[0].sum()
            torch.autograd.grad(loss, state[0])
    """)
    )
    last, exact = done.process.steps[-1], independent_count(lambda: done.outcome.variables["loss"])[0]
    assert last.nodes == pytest.approx(exact, rel=0.01)
    assert any("approximate" in gap for gap in done.run.gaps)


def test_packed_tensors_count_as_what_they_are(record):
    done = record(
        script("""
        weight = nn.Parameter(torch.ones(1000))
        with torch.autograd.graph.saved_tensors_hooks(lambda t: t.half(), lambda t: t.float()):
            loss = weight.exp().sum()
        loss.backward()
    """)
    )
    assert done.process.steps[0].saved_bytes == 2000
