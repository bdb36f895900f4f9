"""Every differentiable operator in torch's own database gives the same under capture."""

import warnings

import pytest
import torch
from torch.utils._pytree import tree_leaves

import graphlens
from graphlens.capture.reached import nodes_of
from graphlens.capture.saved import held_by, slots_of, storages_of
from graphlens.capture.totals import SavedReader
from graphlens.capture.tripwire import tripwire
from graphlens.capture.walker import walk

pytestmark = pytest.mark.slow
SAMPLES = 3


def forward_and_backward(op):
    torch.manual_seed(0)
    results = []
    for sample in list(op.sample_inputs("cpu", torch.float32, requires_grad=True))[:SAMPLES]:
        try:
            outputs = [
                each for each in tree_leaves(op(sample.input, *sample.args, **sample.kwargs)) if torch.is_tensor(each)
            ]
            inputs = [
                each
                for each in tree_leaves((sample.input, sample.args))
                if torch.is_tensor(each) and each.requires_grad
            ]
            roots = [each for each in outputs if each.requires_grad]
            gradients = (
                torch.autograd.grad(roots, inputs, [each.detach() for each in roots], allow_unused=True)
                if roots
                else ()
            )
            results.append([each if each is None else each.detach().to_dense() for each in (*outputs, *gradients)])
        except Exception as error:
            results.append(type(error).__name__)
    return results


@pytest.fixture
def chosen():
    from torch.testing._internal.common_methods_invocations import op_db

    return [op for op in op_db if op.supports_autograd and op.supports_dtype(torch.float32, "cpu")]


@pytest.mark.filterwarnings("ignore")
def test_the_quickest_way_to_read_a_slot_makes_no_tensor(chosen):
    compared = 0
    for op in chosen:
        for sample in list(op.sample_inputs("cpu", torch.float32, requires_grad=True))[:SAMPLES]:
            outputs = filter(torch.is_tensor, tree_leaves(op(sample.input, *sample.args, **sample.kwargs)))
            for node in walk(nodes_of(outputs)).nodes:
                for attribute in slots_of(node).attributes or ():
                    if attribute.quickest != attribute.raw:
                        unpacked, raw = (
                            tree_leaves(getattr(node, name)) for name in (attribute.quickest, attribute.raw)
                        )
                        assert list(map(id, unpacked)) == [id(each.data) for each in raw], (op.name, attribute.raw)
                        compared += 1
    assert compared > 1000


@pytest.mark.filterwarnings("ignore")
def test_skipping_slots_changes_no_total(chosen, monkeypatch):
    monkeypatch.setattr(tripwire, "is_intact", True)
    for op in chosen:
        for sample in list(op.sample_inputs("cpu", torch.float32, requires_grad=True))[:SAMPLES]:
            outputs = tree_leaves(op(sample.input, *sample.args, **sample.kwargs))
            for output in filter(lambda each: torch.is_tensor(each) and each.requires_grad, outputs):
                nodes, reader = walk(nodes_of([output * output])).nodes, SavedReader()
                held = [each.tensor for node in nodes for each in held_by(node) if each.tensor is not None]
                expected = sum(storage.nbytes() for storage in {part for each in held for part in storages_of(each)})
                for _ in ("at first sight", "learning", "having learnt"):
                    assert reader.totals(nodes, (), series=1, all_will_run=True)[0] == expected, op.name


def test_every_operator(chosen):
    problems = []
    for op in chosen:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            plain = forward_and_backward(op)
            with graphlens.watch() as run:
                captured = forward_and_backward(op)
        names = [[each for each in results if isinstance(each, str)] for results in (plain, captured)]
        tensors = [[each for each in results if not isinstance(each, str)] for results in (plain, captured)]
        try:
            assert names[0] == names[1] and "graphlens failed" not in str(run)
            torch.testing.assert_close(*tensors, rtol=0, atol=0, equal_nan=True)
        except AssertionError as error:
            problems.append((op.name, op.variant_test_name, str(error)[:80]))
    assert len(chosen) > 400 and problems == []
