"""On a GPU, backward runs on other threads, and waiting for a value stalls the program."""

import pytest
import torch
from helpers import script
from torch import nn

import graphlens
from graphlens.rules import all_rules

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")

LOOP = """
model = nn.Sequential(nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 8)).cuda()
opt = torch.optim.SGD(model.parameters(), lr=0.01)
x = torch.randn(4, 8, device="cuda")
def step(scale=1.0):
    opt.zero_grad()
    (model(x).abs() * scale).sqrt().mean().backward()  # <-
    opt.step()
"""


@pytest.mark.parametrize("rule", all_rules().values(), ids=all_rules())
def test_rules_examples(record, rule):
    torch.set_default_tensor_type(torch.cuda.FloatTensor)
    try:
        record(rule.page.example(mended=False)).assert_finds(rule.name)
        record(rule.page.example(mended=True)).assert_quiet()
    finally:
        torch.set_default_tensor_type(torch.FloatTensor)


def allocated():
    return torch.cuda.memory_stats()["requested_bytes.all.current"]


@pytest.mark.parametrize("autocast", [False, True])
def test_saved_bytes_are_what_the_allocator_holds(autocast):
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True), 4).cuda()

    def forward():
        with torch.autocast("cuda", enabled=autocast):
            return model(torch.randn(16, 128, 256, device="cuda")).square().mean()

    forward().backward()
    with graphlens.watch() as run:
        before = allocated()
        loss = forward()
        held = allocated() - before
        loss.backward()
    assert run.steps[0].devices["cuda:0"] == pytest.approx(held, rel=0.001)


def test_steady_steps_never_wait_for_the_device(record, monkeypatch):
    monkeypatch.setattr("graphlens.capture.internals.swap_sync_debug_mode", lambda mode: 0)  # so that ours would raise
    done = record(
        script(
            LOOP
            + """
try:
    for number in range(480):
        torch.cuda.set_sync_debug_mode("error" if number >= 80 else "default")
        step()
finally:
    torch.cuda.set_sync_debug_mode("default")
"""
        )
    )
    done.assert_quiet()
    assert any(step.flags & 8 for step in done.process.steps[80:])


def test_late_nan_is_found(record):
    record(script(LOOP + "for number in range(400):\n    step(float(number < 350))\n")).assert_finds("nan-gradient")


def test_cuda_graphs_capture_and_replay(record):
    done = record(
        script(
            LOOP
            + """
with torch.cuda.stream(torch.cuda.Stream()):
    step()
torch.cuda.synchronize()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    step()
graph.replay()
torch.cuda.synchronize()
"""
        )
    )
    done.assert_quiet()


def test_reentrant_checkpoint_and_double_backward_on_the_engines_thread(record):
    record(
        script(
            LOOP
            + """
from torch.utils.checkpoint import checkpoint
x.requires_grad_()
for _ in range(100):
    opt.zero_grad()
    (slope,) = torch.autograd.grad(model[0](x).tanh().sum(), x, create_graph=True)
    checkpoint(model, slope, use_reentrant=True).square().mean().backward()
    opt.step()
"""
        )
    ).assert_quiet()
