"""The short cuts that make untraced steps cheap must not change a single figure."""

import pytest
from helpers import script

from graphlens.analysis.graphs import graph_of
from graphlens.capture import structures
from graphlens.capture.steady import Steady
from graphlens.capture.totals import SavedReader
from graphlens.trace.records import StepFlag, Update

pytestmark = pytest.mark.usefixtures("no_warm_up")

LOOP = """
import contextlib
from torch.autograd import grad
body, head, twin = nn.Linear(8, 8), nn.Linear(8, 8), nn.Linear(8, 8)
opt = torch.optim.SGD([*body.parameters(), *head.parameters(), *twin.parameters()], lr=0.01)
hooks, kept = torch.autograd.graph.saved_tensors_hooks, []
for step in range(140):
    late = step >= 50
    x = torch.randn({rows}, 8)
    with {context}:
        h = body(x).tanh()
        loss = ({output}).square().mean()
    opt.zero_grad()
    {backward}
    opt.step()
    {after}
"""
DEFAULTS = {
    "rows": "4",
    "context": "contextlib.nullcontext()",
    "output": "head(h) * h",
    "backward": "loss.backward()",
    "after": "",
}
CHANGES = {
    "nothing": {},
    "a larger batch": {"rows": "4 + late"},
    "a new batch size at each step": {"rows": "1 + step % 7"},
    "the storage behind a view": {"output": "h * torch.ones(64 + 8 * late)[:8]"},
    "who shares outside data": {"output": "h * x * (x.clone() if late else x)"},
    "a frozen parameter": {"output": "h * (twin.bias.requires_grad_(False) if late else torch.ones(8))"},
    "another leaf": {"output": "(twin if step % 9 == 0 else head)(h)"},
    "another structure": {"output": "head(h).tanh() if step % 5 == 0 else head(h)"},
    "an optional tensor": {"output": "F.cross_entropy(h, torch.arange(4), torch.ones(8) if late else None)"},
    "results that come as a list": {"output": "torch._foreach_exp([h, h[:2]])[0] * h"},
    "a result that is written over": {"output": "(h * 2).relu_().mul(h).sigmoid_() * h[0]"},
    "a result whose data is replaced": {"output": "setattr(h, 'data', h.data.sign()) or head(h)"},
    "an index": {"output": "h[torch.zeros(3 + late, dtype=torch.long)]"},
    "a hook that shrinks": {
        "context": "hooks(lambda t: t.half(), lambda t: t.float()) if late else torch.enable_grad()"
    },
    "a hook that copies": {"context": "hooks(torch.clone, lambda t: t) if late else torch.enable_grad()"},
    "a hook that hides": {"context": "hooks(lambda t: iter([t.detach()]), next) if late else torch.enable_grad()"},
    "a parameter's storage": {"after": "head.weight.data = head.weight.data.clone()"},
    "graphs that stay": {"after": "kept.append(h) if 50 < step < 60 else step == 90 and kept.clear()"},
    "a retained graph": {
        "backward": "loss.backward(retain_graph=step == 60)",
        "after": "step == 60 and kept.append(h)",
    },
    "a graph that is always retained": {
        "backward": "loss.backward(retain_graph=True)",
        "after": "50 < step < 60 and kept.append(h)",
    },
    "two passes": {"backward": "(h if step != 70 else twin(x)).sum().backward(retain_graph=True); loss.backward()"},
    "a penalty": {"backward": "(loss + grad(loss, h, create_graph=True)[0].norm()).backward()"},
    "other targets": {"backward": "grad(loss, [body.bias, head.weight if step % 30 else head.bias])"},
    "an inner target": {"backward": "loss.backward(inputs=[h if late else body.bias])"},
    "targets that come late": {"backward": "loss.backward(inputs=[head.bias] if late else None)"},
    "a leaf that is always new": {"output": "h * (twin.bias if step == 70 else torch.ones(8, requires_grad=True))"},
    "history": {
        "output": "head(h) + sum(kept[-1:])",
        "after": "step >= 70 and kept.append(twin.bias + sum(kept[-1:]))",
    },
    "two series": {"after": "twin(x).tanh().sum().backward()"},
    "a local Function": {
        "output": "(lambda: type('F', (torch.autograd.Function,), {'__qualname__': '<locals>.F' + 'G' * late,"
        " 'forward': lambda ctx, x: ctx.save_for_backward(x) or x * 1, 'backward': lambda ctx, g: g}))().apply(h)"
    },
    "a bad loss": {"output": "head(h) + torch.tensor(torch.inf if step == 139 else 0.0)"},
}


@pytest.mark.parametrize("change", CHANGES)
def test_the_short_way_records_what_the_long_way_does(record, monkeypatch, change):
    source = script(LOOP.format(**DEFAULTS | CHANGES[change]))
    repeats, repeat = [], Steady.repeat

    def counted(*arguments):
        found = repeat(*arguments)
        repeats.append(type(found).__name__)
        return found

    monkeypatch.setattr(Steady, "repeat", counted)
    short = record(source)
    assert repeats.count("Model") > 30
    monkeypatch.setattr(Steady, "repeat", lambda *_: None)
    monkeypatch.setattr(SavedReader, "_plain_storages", lambda *_: None)
    long = record(source)
    assert short.outcome.error is None
    assert short.failures == long.failures == []
    assert short.process.steps == long.process.steps
    assert short.process.all(Update) == long.process.all(Update)


@pytest.mark.parametrize("steps", [(1, 2), (57, 60), (98, 103)])
def test_the_steps_that_are_asked_for_are_traced(record, steps):
    done = record(script(LOOP.format(**DEFAULTS)), trace=steps)
    assert all(step.flags & StepFlag.TRACED for step in done.process.steps[steps[0] - 1 : steps[1]])


@pytest.mark.parametrize("trace", [None, (1, 100)])
def test_graphs_that_differ_only_in_their_leaves_have_their_own_descriptions(record, trace):
    source = script("""
        heads = nn.ModuleList([nn.Linear(4, 4), nn.Linear(4, 4)])
        for step in range(100):
            head = heads[step % 2]
            (torch.ones(4) @ head.weight).tanh().sum().backward()
    """)
    process = record(source, trace=trace).process
    for step in process.steps:
        names = [process.leaf_name(node.leaf) for node in graph_of(process, step).nodes if node.leaf]
        assert names == [f"heads.{(step.index - 1) % 2}.weight"]


def test_traced_graphs_of_the_same_size_keep_their_own_shapes(record):
    source = script("""
        scale = nn.Parameter(torch.ones(1))
        for shape in [(2, 8), (4, 4)]:
            (torch.ones(shape) * scale).tanh().sum().backward()
    """)
    process = record(source).process
    assert [graph_of(process, step).nodes[1].shape for step in process.steps] == [(2, 8), (4, 4)]


def test_a_cache_of_structures_that_overflows_changes_no_figure(record, monkeypatch):
    source = script(LOOP.format(**DEFAULTS | {"output": "sum([h.tanh() for _ in range(1 + step * step % 11)])"}))
    roomy = record(source)
    monkeypatch.setattr(structures, "MOST_CACHED_NODES", 100)
    monkeypatch.setattr(structures, "KEPT_AT_FIRST_SIGHT", 2)
    assert record(source).process.steps == roomy.process.steps


def test_steady_steps_bring_on_no_garbage_collection(record):
    source = script("""
        import gc
        weight, collections = nn.Parameter(torch.ones(4)), []
        for step in range(40):
            loss = weight
            for _ in range(1000):
                loss = loss.tanh()
            loss.sum().backward()
            collections.append(gc.get_stats()[0]["collections"])
    """)
    collections = record(source).outcome.variables["collections"]
    assert collections[-1] - collections[10] <= 1
