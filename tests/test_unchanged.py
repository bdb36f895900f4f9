"""The traps of observing torch. Each script must print, warn and fail just as it does without graphlens."""

import gc
import threading
import traceback

import pytest
import torch
from helpers import execute, script

import graphlens
from graphlens.capture.internals import OPTIMIZER_HOOKS
from graphlens.capture.ops import kind_named
from graphlens.capture.recorder import Recorder
from graphlens.trace.settings import Settings

TRAIN = "model = nn.Linear(2, 2); model(torch.ones(2)).sum().backward()\n"

LATE_HOOK = """
    calls, w = [], torch.ones(2, requires_grad=True)
    hooks = lambda t: t.detach(), lambda t: (calls.append(step), t)[1]
    for step in range(90):
        late = step >= 80
        {}
        y = w.sin()
        {}
        y.sum().backward()
    print(calls)
"""
IN_A_FUNCTION = """
    import argparse, inspect, weakref
    def train(rate=0.1):
        config = {}
        model = nn.Linear(2, 2)
        opt = torch.optim.SGD(model.parameters(), lr=rate)
        for step in range(3):
            out = model(torch.ones(2))
            first = first if step else weakref.ref(out)
            out.sum().backward()
        model.eval()
        print(first() is None, sorted(config))
    train()
"""
LOOKS_AT_LOCALS = (
    *("[]", "vars(argparse.Namespace())", "eval('[]')", "dict(**locals())", "locals().copy()"),
    *("locals()", "vars()", "locals().keys()", "(lambda kept: kept)(locals())"),
    *("inspect.currentframe().f_locals", "inspect.getargvalues(inspect.currentframe()).locals"),
)
LOCAL_FUNCTION = """
    import gc, weakref
    def masked(x, mask):
        class Mask(torch.autograd.Function):
            forward = staticmethod(lambda ctx, x: x.clone())
            backward = staticmethod(lambda ctx, g: g * mask)
        masks.append(weakref.ref(mask))
        return Mask.apply(x)
    w, masks = torch.ones(2, requires_grad=True), []
    for _ in range(90):
        masked(w, torch.ones(2)).sum().backward()
    gc.collect(); gc.collect()
"""
WAYS_TO_SET_A_HOOK = {
    "the context manager": (
        "block = torch.autograd.graph.saved_tensors_hooks(*hooks); late and block.__enter__()",
        "late and block.__exit__()",
    ),
    **{
        owner: (
            f"late and {owner}._push_saved_tensors_default_hooks(*hooks)",
            f"late and {owner}._pop_saved_tensors_default_hooks()",
        )
        for owner in ("torch._C._autograd", "torch.autograd")
    },
    "the slot": ("", "late and y.grad_fn._raw_saved_self.register_hooks(*hooks)"),
}

TRAPS = {
    "the version check stays on": """
        y = torch.ones(2, requires_grad=True).exp()
        y.add_(1)
        y.sum().backward()
    """,
    "unpack hooks and checkpoints run no more often": """
        from torch.utils.checkpoint import checkpoint
        calls, w = [], torch.ones(2, requires_grad=True)
        with torch.autograd.graph.saved_tensors_hooks(lambda t: t.detach(), lambda t: (calls.append("unpack"), t)[1]):
            y = w.exp()
        z = y.sigmoid()
        z.grad_fn._raw_saved_result.register_hooks(lambda t: t.detach(), lambda t: (calls.append("own"), t)[1])
        for reentrant in (False, True):
            z = checkpoint(lambda x: (calls.append("block"), x.sin().sin())[1], z, use_reentrant=reentrant)
        z.sum().backward()
        print(calls, w.grad)
    """,
    **{f"a late hook, set by {how}": LATE_HOOK.format(*lines) for how, lines in WAYS_TO_SET_A_HOOK.items()},
    "a dispatch mode sees nothing more in untraced steps": """
        from torch.utils._python_dispatch import TorchDispatchMode
        seen, w = [], torch.ones(2, requires_grad=True)
        class Listing(TorchDispatchMode):
            def __torch_dispatch__(self, func, types, args=(), kwargs=None):
                seen.append(func)
                return func(*args, **kwargs or {})
        with Listing():
            for step in range(150):
                (w.exp() * w.tanh()).sum().backward()
        print(len(seen))
    """,
    "a late write to a saved view": """
        w = torch.ones(4, requires_grad=True)
        for step in range(90):
            base = w * 2
            loss = base[:2].sin().sum()
            if step == 89:
                base.add_(1)
            loss.backward()
    """,
    "a wrong hook": "torch.autograd.graph.saved_tensors_hooks(1, 2).__enter__()",
    "the transformer keeps its fast path": """
        encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 8, batch_first=True), 1).eval()
        with torch.no_grad():
            print(encoder(torch.ones(2, 3, 8), src_key_padding_mask=torch.tensor([[0, 0, 1], [0, 1, 1]]).bool()))
    """,
    "warnings name the script's line": """
        import warnings
        class Loud(nn.Module):
            def forward(self, x):
                warnings.warn("for the caller", stacklevel=4)
                return F.softmax(x)
        w = torch.ones(2, requires_grad=True)
        torch.tensor(Loud()(w))
        (w * 2).grad
    """,
    "tracebacks have no frames of ours": """
        class Failing(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x):
                return nn.Sequential(nn.Linear(3, 3), nn.LayerNorm(4))(x)
        Failing.apply(torch.ones(3, requires_grad=True))
    """,
    "an optimizer's error": "torch.optim.SGD([torch.ones(2, requires_grad=True) * 2], lr=0.1)",
    "TorchScript compiles": """
        def scale(x: torch.Tensor) -> torch.Tensor:
            return F.normalize(x.detach(), dim=0) * torch.tensor(x.sum().item())
        print(torch.jit.script(scale)(torch.ones(2)), torch.jit.trace(nn.Linear(2, 2), torch.ones(2)).code)
    """,
    "torch.fx and export trace the same": """
        model = nn.Sequential(nn.Linear(2, 2), nn.ReLU())
        print(torch.fx.symbolic_trace(model).code, torch.export.export(model, (torch.ones(2),)).graph)
    """,
    "pickles are the same": TRAIN
    + "import pickle; print(len(pickle.dumps(model)), vars(model.weight), sorted(vars(model)))",
    "tensors can be swapped": TRAIN
    + "torch.utils.swap_tensors(model.weight, nn.Parameter(torch.ones(3))); print(model.weight)",
    "views whose base was written": """
        base = torch.ones(2, 2, requires_grad=True) * 1
        first, second = base.unbind()
        base.add_(1)
        print(first.detach(), first.shape)
        base.sum().backward()
    """,
    "tensors die when they would have": """
        import weakref
        def step():
            hidden = nn.Linear(2, 2)(torch.ones(2)).tanh()
            hidden.sum().backward()
            alive = weakref.ref(hidden.untyped_storage())
            del hidden
            print(alive() is None)
        step(); step()
    """,
    **{f"a function that has config = {each}": IN_A_FUNCTION.format(each) for each in LOOKS_AT_LOCALS},
    "code that is executed in a function": """
        def train(rate=0.1):
            exec("rate = 1; torch.optim.SGD(nn.Linear(2, 2).parameters(), lr=rate); print(rate)")
        train()
    """,
    "a debugger that starts later": """
        import sys
        def train():
            model = nn.Linear(2, 2)
            model(torch.ones(2)).sum().backward()
            earlier, sys._getframe().f_trace = sys.gettrace(), lambda *_: None
            sys.settrace(lambda *_: None)
            print(model)
            sys.settrace(earlier)
        train()
    """,
    "cycles are not collected": """
        import gc, weakref
        class Knot: pass
        knot = Knot(); knot.me = knot; gc.collect()
        alive = weakref.ref(knot); del knot
        kept = []
        for _ in range(20):
            kept.append(torch.ones(2, requires_grad=True).exp().sum()); kept[-1].backward()
        print(alive() is not None, gc.isenabled())
    """,
    "a model dies after its update has failed": """
        import gc, weakref
        class Failing(torch.optim.SGD):
            def step(self):
                raise torch.OutOfMemoryError
        weight = nn.Parameter(torch.ones(2))
        weight.sum().backward()
        try:
            Failing([weight]).step()
        except torch.OutOfMemoryError:
            alive = weakref.ref(weight)
        del weight; gc.collect()
        print(alive() is None)
    """,
    "a Function that is defined for each call dies": LOCAL_FUNCTION + "    print([mask() for mask in masks])",
    "gradients are added up in place": """
        addresses, w = [], torch.ones(3, requires_grad=True)
        class Twice(torch.autograd.Function):
            forward = staticmethod(lambda ctx, x: x * 2)
            backward = staticmethod(lambda ctx, g: (doubled := g * 2, addresses.append(doubled.data_ptr()))[0])
        (Twice.apply(w) + Twice.apply(w)).sum().backward()
        print(w.grad.data_ptr() in addresses)
    """,
    "a recursion has nearly all the stack": """
        import inspect, sys
        class Tree(nn.Linear):
            def forward(self, x, depth):
                return super().forward(self(x, depth - 1) if depth else x)
        Tree(2, 2)(torch.ones(2), (sys.getrecursionlimit() - len(inspect.stack(0)) - 120) // 4).sum().backward()
    """,
    "the methods of containers are not called": """
        class Batch(list):
            __iter__ = __len__ = __getitem__ = property(print)
        class Lazy:
            __dict__ = property(print)
        class Optimizer(torch.optim.SGD):
            __getattr__ = lambda self, name: print(name) or object.__getattribute__(self, name)
        model, config = nn.Linear(2, 2), Lazy()
        nn.Identity()(Batch([model.bias] * 70))
        opt = Optimizer([model.weight], lr=0.1)
        opt.param_groups.append({**opt.defaults, "params": iter([model.bias])})
        model(torch.ones(2)).sum().backward()
        opt.step()
        print(model.bias)
    """,
    "batched gradients": """
        for _ in range(3):
            print(torch.autograd.functional.jacobian(lambda x: x.softmax(0), torch.ones(2), vectorize=True))
    """,
    "arguments by name": "torch.pow(input=torch.ones(2, requires_grad=True), exponent=2).sum().backward()",
    "a module that knows its parent": """
        model = nn.Sequential(nn.Tanh(), nn.Linear(2, 2))
        model[0].parent = model
        model(torch.ones(2)).sum().backward()
    """,
    "an error that holds an array": """
        class Checked(nn.Module):
            def forward(self, x):
                raise ValueError(x)
        Checked()(torch.ones(2))
    """,
    "data cannot be deleted": "w = torch.ones(2, requires_grad=True); del w.data",
    "random streams": TRAIN + "import random; print(torch.rand(2), torch.get_rng_state().sum())",
    "device contexts": """
        model = nn.Linear(2, 2)
        for _ in range(300):
            with torch.device("meta"):
                model(torch.ones(2, device="cpu")).sum().backward()
                inside = torch.ones(1).device
            assert (inside.type, torch.ones(1).device.type) == ("meta", "cpu")
        torch.set_default_device("cpu")
        for _ in range(300):
            model(torch.ones(2)).sum().backward()
            torch.set_default_device("cpu")
        torch.set_default_device(None)
    """,
    "subclasses and dispatch modes see the same calls": """
        from torch.utils._python_dispatch import TorchDispatchMode
        seen = []
        class Noted(torch.Tensor):
            @classmethod
            def __torch_function__(cls, func, types, args=(), kwargs=None):
                seen.append(func.__name__)
                return super().__torch_function__(func, types, args, kwargs or {})
        class Noting(TorchDispatchMode):
            def __torch_dispatch__(self, func, types, args=(), kwargs=None):
                seen.append(str(func))
                return func(*args, **(kwargs or {}))
        model = nn.Linear(2, 2)
        opt = torch.optim.SGD(model.parameters(), lr=0.1)
        with Noting():
            F.relu(model(torch.ones(2).as_subclass(Noted))).sqrt().sum().backward()
            opt.step()
        print(seen)
    """,
    "sparse, nested, meta and complex tensors": """
        w = torch.ones(3, 3, requires_grad=True)
        torch.sparse.mm(torch.eye(3).to_sparse(), w).sum().backward()
        (torch.eye(3).to_sparse_csr() @ w).sum().backward()
        torch.nested.as_nested_tensor([w[:1], w]).sin().to_padded_tensor(0).sum().backward()
        torch.nested.as_nested_tensor([w[:1], w], layout=torch.jagged).sin().values().sum().backward()
        nn.Linear(2, 2, device="meta")(torch.ones(2, device="meta")).sqrt().sum().backward()
        torch.fft.fft(w).abs().sum().backward()
        print(w.grad)
    """,
    "torch.func, forward mode and autocast": """
        from torch.func import grad, hessian, jvp, vmap
        x = torch.ones(3, 2)
        print(vmap(grad(lambda row: row.sin().sqrt().sum()))(x), hessian(lambda v: v.exp().sum())(x[0]), jvp(torch.sin, (x,), (x,)))
        with torch.autocast("cpu"):
            print(nn.Linear(2, 2)(x).float().sum().backward())
    """,
    "lazy modules": """
        model = nn.LazyLinear(3)
        model(torch.ones(2, 5)).sum().backward()
        print(model.weight.grad.shape)
    """,
    "the profiler lists no ops of ours": """
        model = nn.Linear(2, 2)
        opt = torch.optim.SGD(model.parameters(), lr=0.1)
        with torch.profiler.profile() as profile:
            model(torch.ones(3, 2)).exp().sum().backward()
            opt.step()
        print(sorted((event.key, event.count) for event in profile.key_averages()))
    """,
    "anomaly mode's stacks have no frames of ours": """
        with torch.autograd.detect_anomaly():
            stack = nn.Linear(2, 2)(torch.ones(2)).grad_fn.metadata["traceback_"]
        print(stack[-4:])
    """,
    "threads": """
        import threading
        def train():
            model = nn.Linear(2, 2)
            for _ in range(50):
                model(torch.ones(2)).square().sum().backward()
        threads = [threading.Thread(target=train) for _ in range(3)]
        [thread.start() for thread in threads]; [thread.join() for thread in threads]
    """,
    "compilation": """
        torch._dynamo.reset(); torch._dynamo.utils.counters.clear()
        class Twice(torch.autograd.Function):
            forward = staticmethod(lambda ctx, x: x * 2)
            backward = staticmethod(lambda ctx, g: g * 2)
        twice, model = Twice.apply, nn.Sequential(nn.Linear(2, 2), nn.ReLU())
        opt = torch.optim.SGD(model.parameters(), lr=0.01)
        @torch.compile(backend="aot_eager")
        def broken(x):
            y = twice(model(x))
            torch._dynamo.graph_break()
            return F.gelu(y).sum()
        for _ in range(250):
            opt.zero_grad(); broken(torch.ones(2)).backward(); opt.step()
        counters = torch._dynamo.utils.counters
        print(dict(counters["stats"]), dict(counters["frames"]), sum(counters["graph_break"].values()))
    """,
}
FAILING = (
    "the version check stays on",
    "tracebacks have no frames of ours",
    "an optimizer's error",
    "a late write to a saved view",
    "a wrong hook",
    "an error that holds an array",
    "data cannot be deleted",
)


def frames(error):
    return error and (
        repr(error),
        [(each.filename, each.lineno, each.name) for each in traceback.extract_tb(error.__traceback__)],
    )


@pytest.mark.parametrize("name", TRAPS)
def test_as_without_graphlens(record, tmp_path, name):
    body = TRAPS[name]
    if "torch.jit" in body and not hasattr(torch.jit, "script"):
        pytest.skip("TorchScript is gone from torch 2.16")
    (tmp_path / "first.py").write_text(script(body))
    execute(tmp_path / "first.py")  # torch warns of some things only once
    done = record(script(body))
    plain = execute(done.path)
    assert done.outcome.stdout == plain.stdout
    assert done.outcome.warnings == plain.warnings
    assert frames(done.outcome.error) == frames(plain.error)
    assert done.failures == []
    assert (plain.error is not None) == (name in FAILING)


@pytest.mark.parametrize("config", LOOKS_AT_LOCALS)
def test_a_glance_at_locals_costs_no_names(record, config):
    process = record(script(IN_A_FUNCTION.format(config))).process
    assert sorted(map(process.leaf_name, process.leaves)) == ["model.bias", "model.weight"]


def test_a_function_that_is_defined_for_each_call_makes_one_structure(record):
    assert {step.structure for step in record(script(LOCAL_FUNCTION)).process.steps} == {1}


def test_garbage_in_cycles_piles_up_no_higher(record):
    source = script("""
        import gc, weakref
        class Batch: pass
        batches, peak, w = weakref.WeakSet(), 0, torch.ones(2, requires_grad=True)
        gc.collect()
        for _ in range(50):
            batch = Batch(); batch.itself = batch; batches.add(batch)
            tokens = [[] for _ in range(4 * gc.get_threshold()[0])]
            w.tanh().sum().backward()
            del batch, tokens
            peak = max(peak, len(batches))
    """)
    done = record(source)
    assert done.outcome.variables["peak"] < 1.5 * execute(done.path).variables["peak"]


def test_watch_inside_a_block_of_hooks_runs_them_no_more_often():
    unpacked, weight = [], torch.ones(2, requires_grad=True)
    block = torch.autograd.graph.saved_tensors_hooks(torch.Tensor.detach, lambda each: (unpacked.append(1), each)[1])
    with block, graphlens.watch():
        weight.sin().sum().backward()
    with block:
        weight.sin().sum().backward()
    assert len(unpacked) == 2


def test_calls_that_change_a_tensors_standing_are_seen_beforehand():
    observed = Recorder(Settings()).tape.attributes
    assert [name for name in observed if not kind_named(name).needs_notice] == []


def state_of_torch():
    owners = [torch, torch.autograd, torch.overrides, torch.nn.functional, torch._tensor, torch.utils, torch.nn.Module]
    owners += [
        torch.optim.Optimizer,
        torch.autograd.Function,
        type(torch.nn.Parameter),
        torch.no_grad,
        threading.Thread,
    ]
    attributes = [{name: id(value) for name, value in vars(owner).items()} for owner in owners]
    return (attributes, torch._C._len_torch_function_stack(), gc.get_threshold(), list(map(len, OPTIMIZER_HOOKS)))


def test_watch_leaves_torch_as_it_was_even_after_an_error():
    torch.optim.SGD([torch.ones(1)], lr=0.1).step()  # torch's own first-use set-up
    before = state_of_torch()
    with pytest.raises(RuntimeError), graphlens.watch() as run:
        torch.nn.Linear(2, 2)(torch.ones(2)).detach().sum().backward()
    assert state_of_torch() == before
    assert [each.rule for each in run.findings] == ["detached-branch"]
