"""Faults that start long after the first steps, when only a sample of steps is traced."""

import textwrap

import pytest
from helpers import script

from graphlens.capture import schedule, tape
from graphlens.capture.log import ranges
from graphlens.capture.stacks import MOST_FRAMES
from graphlens.trace.records import StepFlag

LOOP = """
import numpy as np
body, head, transform = nn.Linear(4, 8), nn.Linear(8, 1), nn.ReLU()
opt = torch.optim.SGD([*body.parameters(), *head.parameters()], lr=0.01 / {batches})
kept, carried = [], torch.zeros(16, 8)
for step in range({steps}):
    late = {when}
    x = torch.randn(16, 4)
    h = body(x).tanh()
    {forward}
    loss = head(h).square().mean()
    {loss}
    if step % {batches} == 0:
        {clear}
    {backward}
    if (step + 1) % {batches} == 0:
        opt.step()
    {after}
"""
DEFAULTS = {"forward": "", "loss": "", "clear": "opt.zero_grad()", "backward": "loss.backward()", "after": ""}

VARIANTS = {
    "detached-branch": {"forward": "h = h.detach() if late else h  # <-"},
    "dead-loss-term": {"loss": "extra = h.abs().mean()\nloss = loss + (extra.detach() if late else extra)  # <-"},
    "zero-gradient": {"forward": "h = h.sign() if late else h  # <-"},
    "untrained-parameter": {"forward": "h = nn.Linear(8, 8)(h) if late else h  # <-"},
    "discarded-detach": {"after": "if late:\n    loss.detach()  # <-"},
    "leaked-history": {"forward": "h = h + 0.5 * carried  # <-", "after": "carried = h if late else h.detach()"},
    "freed-graph": {"backward": "loss.backward()  # <-\nif late:\n    h.sum().backward()"},
    "retained-graph": {"after": "kept.append(h if late else None)  # <-"},
    "needless-retain-graph": {"backward": "loss.backward(retain_graph=late)  # <-"},
    "wasted-graph": {"after": "if late:\n    body(torch.randn(512, 4)).sum().item()  # <-"},
    "repeated-forward": {"forward": "if late:\n    with torch.no_grad():\n        body(x)  # <-"},
    "late-detach": {"forward": "used, h = h, h + 1", "loss": "if late:\n    used.detach_()  # <-"},
    "inplace-conflict": {"loss": "if late:\n    opt.step()  # <-"},
    "silent-mutation": {"loss": "if late:\n    h.data.mul_(0.5)  # <-"},
    "aliased-snapshot": {"after": "if late:\n    kept.append(head.weight.detach())  # <-"},
    "stale-gradient": {"clear": "late or opt.zero_grad()"},
    "nan-gradient": {"loss": "loss = loss + (h.abs() * (not late)).add(1e-9 * (not late)).sqrt().mean()  # <-"},
    "stalled-update": {"after": "opt.param_groups[0]['lr'] = 1e-12 if late else 0.01"},
}


def late_script(rule, when="step >= 600", steps=900, batches=1):
    parts = {key: textwrap.indent(text, "    ").lstrip() for key, text in (DEFAULTS | VARIANTS[rule]).items()}
    source = LOOP.format(when=when, steps=steps, batches=batches, **parts)
    return script(source if "# <-" in source else source.replace("opt.step()", "opt.step()  # <-"))


@pytest.mark.parametrize("batches", [1, 6])
@pytest.mark.parametrize("rule", VARIANTS)
def test_late_fault_is_found_by_default(record, rule, batches):
    done = record(late_script(rule, batches=batches))
    done.assert_finds(rule)
    assert len(done.process.passes) < 120


@pytest.mark.usefixtures("no_warm_up")
@pytest.mark.parametrize("rule", VARIANTS)
@pytest.mark.parametrize("forward", ["", "if step > 5: h = transform(h) + h\n    "], ids=["alone", "new call"])
def test_a_fault_from_the_start_is_found_though_tracing_may_resume_behind_it(record, rule, forward):
    source = late_script(rule, "True", steps=20).replace("loss = head(h)", f"{forward}loss = head(h)")
    record(source).assert_finds(rule)


ROLLOUT = """
    with torch.no_grad():
        for _ in range(40):
            head(body(torch.randn(1, 4)).tanh())
    for _ in range(200):
        transform(torch.randn(1, 4)).mul(2)
    late = """


@pytest.fixture
def after_rollouts(record, monkeypatch):
    """Records a loop that rolls its model out and prepares data before each step, for longer than tracing follows."""
    monkeypatch.setattr(tape, "MOST_IDLE_OPS", 50)
    monkeypatch.setattr(tape, "CALLS_PER_CHECK", 16)
    return lambda source: record(source.replace("\n    late = ", ROLLOUT))


@pytest.mark.usefixtures("no_warm_up")
@pytest.mark.parametrize(("start", "batches"), [(0, 1), (50, 1), (0, 4)])
@pytest.mark.parametrize("rule", VARIANTS)
def test_long_rollouts_hide_no_fault(after_rollouts, rule, start, batches):
    after_rollouts(late_script(rule, f"step >= {start}", 140, batches)).assert_finds(rule)


@pytest.mark.usefixtures("no_warm_up")
@pytest.mark.parametrize("start", [0, 50])
def test_nor_do_they_without_modules(after_rollouts, start):
    source = script(f"""
        weight, scale = torch.randn(4, 4, requires_grad=True), torch.ones(4, requires_grad=True)
        opt = torch.optim.SGD([weight, scale], lr=0.01)
        for step in range(140):
            with torch.no_grad():
                rollout = [(torch.randn(4) @ weight).tanh() for _ in range(60)]
            h = torch.stack(rollout) @ weight
            extra = h.abs().mean()
            opt.zero_grad()
            ((h * scale).square().mean() + (extra.item() if step >= {start} else extra)).backward()  # <-
            opt.step()
    """)
    after_rollouts(source).assert_finds("dead-loss-term")


@pytest.mark.usefixtures("no_warm_up")
def test_long_rollouts_leave_the_first_steps_traced_and_no_more(after_rollouts):
    done = after_rollouts(late_script("detached-branch", "False", steps=300))
    done.assert_quiet()
    assert list(done.process.passes)[:2] == [1, 2]
    assert len(done.process.passes) < 6


@pytest.mark.parametrize(
    ("rule", "early"),
    [
        ("detached-branch", "step == 3"),
        ("dead-loss-term", "step == 0"),
        ("repeated-forward", "step == 3"),
        ("zero-gradient", "step < 5"),
        ("stale-gradient", "step < 5"),
        ("stalled-update", "step < 5"),
    ],
)
def test_what_passes_early_in_a_run_does_not_hide_the_same_fault_later(record, rule, early):
    record(late_script(rule, early, steps=60)).assert_quiet()
    record(late_script(rule, f"{early} or step >= 600")).assert_finds(rule)


@pytest.mark.parametrize(
    ("rule", "period"), [("stale-gradient", 2), ("stalled-update", 2), ("repeated-forward", 5), ("aliased-snapshot", 5)]
)
def test_a_late_fault_that_comes_and_goes_is_found(record, rule, period):
    record(late_script(rule, f"step >= 600 and step % {period} == 0", steps=3000)).assert_finds(rule)


def test_a_fault_that_comes_in_passing_twice_is_none(record):
    record(late_script("stale-gradient", "step in (3, 58, 59)", steps=60), trace=(1, 60)).assert_quiet()


HABITS = """
    model, rival = nn.Linear(4, 1), nn.Linear(4, 1)
    opt, other = torch.optim.SGD(model.parameters(), lr=0.01), torch.optim.SGD(rival.parameters(), lr=0.01)
    def by_hand():
        for parameter in model.parameters():
            parameter.data -= 0.01 * parameter.grad
    for step in range(1500):
        late = step >= {start}
        model(torch.randn(8, 4)).square().mean().backward()
        if step % {batches} == 0:
            if not (late and {left_out!r} == "update"):
                {update}
            if not (late and {left_out!r} == "zero_grad"):
                model.zero_grad()
        if {has_rival}:
            rival(torch.randn(8, 4)).square().mean().backward()
            other.step(), other.zero_grad()
"""
LOOPS = {
    "plain": {"batches": 1, "update": "opt.step()", "has_rival": False},
    "accumulating": {"batches": 4, "update": "opt.step()", "has_rival": False},
    "by hand": {"batches": 1, "update": "by_hand()", "has_rival": False},
    "two optimizers": {"batches": 1, "update": "opt.step()", "has_rival": True},
}


@pytest.mark.parametrize("left_out", ["zero_grad", "update"])
@pytest.mark.parametrize("loop", LOOPS)
def test_a_call_that_is_left_out_late_is_found(record, loop, left_out):
    done = record(script(HABITS.format(start=1000, left_out=left_out, **LOOPS[loop])))
    assert [finding.rule for finding in done.findings] == ["stale-gradient"]


@pytest.mark.parametrize(("last_update", "rules"), [(1000, ["stale-gradient"]), (1500, [])])
def test_a_scaler_that_skips_updates_does_not_hide_their_end(record, last_update, rules):
    source = script(f"""
        model = nn.Linear(4, 1)
        opt, scaler = torch.optim.SGD(model.parameters(), lr=0.01), torch.amp.GradScaler("cpu", growth_interval=6)
        for step in range(1500):
            opt.zero_grad()
            scaler.scale(model(torch.randn(8, 4)).square().mean()).backward()
            if step % 7 == 3:
                model.bias.grad.fill_(torch.inf)
            if step < {last_update}:
                scaler.step(opt), scaler.update()
    """)
    assert [finding.rule for finding in record(source).loud] == rules


@pytest.mark.usefixtures("no_warm_up")
@pytest.mark.parametrize("loop", LOOPS)
def test_a_loop_that_keeps_its_habits_is_traced_only_at_first(record, loop):
    done = record(script(HABITS.format(start=1500, left_out="", **LOOPS[loop])))
    done.assert_quiet()
    assert max(done.process.passes.keys() - {1500}) < 20  # a sample that the run ends in is kept


@pytest.mark.usefixtures("no_warm_up")
@pytest.mark.parametrize(("much_work", "apart"), [(schedule.MUCH_WORK, 25), (0, 101)], ids=["small", "large"])
def test_a_sample_of_accumulated_gradients_is_one_round(record, monkeypatch, much_work, apart):
    monkeypatch.setattr(schedule, "MUCH_WORK", much_work)
    loop = LOOPS["plain"] | {"batches": 7}
    steps = record(script(HABITS.format(start=1500, left_out="", **loop))).process.steps
    (_, warmed_up), *samples = ranges(step.index for step in steps if step.flags & StepFlag.TRACED)[-3:]
    assert samples
    assert {end - start for start, end in samples} == {7}
    assert samples[0][1] - warmed_up == 7 * apart


@pytest.mark.parametrize(("term", "rules"), [("extra", []), ("extra.detach()", ["dead-loss-term"])])
def test_a_closure_that_is_called_for_longer_than_it_is_traced(record, term, rules):
    source = script(f"""
        model, x = nn.Sequential(nn.Linear(2, 16), nn.Tanh(), nn.Linear(16, 1)), torch.randn(200, 2)
        def closure():
            model.zero_grad()
            extra = 1e-6 * model[0].weight.square().sum()
            loss = (model(x) - (3 * x).sin().prod(1, True)).square().mean() + {term}
            loss.backward()
            return loss
        opt = torch.optim.LBFGS(model.parameters(), lr=0.1, max_iter=200, history_size=3, tolerance_change=0)
        for _ in range(3):
            opt.step(closure)
    """)
    done = record(source)
    assert [finding.rule for finding in done.loud] == rules
    assert len(done.process.steps) == 600


EVALUATIONS = {
    "a line of its own": "if late: model(held_out).sum().item()",
    "a shared function": "if late: loss_of(held_out).item()",
    "a switch": "with torch.set_grad_enabled(late): model(held_out).sum().item()",
}


@pytest.mark.parametrize("how", EVALUATIONS)
def test_an_evaluation_that_is_rare_and_late_is_found(record, how):
    source = script(f"""
        model, held_out = nn.Sequential(nn.Linear(4, 8), nn.Tanh()), torch.randn(512, 4)
        opt = torch.optim.SGD(model.parameters(), lr=0.01)
        def loss_of(batch):
            return model(batch).square().mean()
        for step in range(900):
            late = step >= 600
            loss_of(torch.randn(8, 4)).backward()
            opt.step(), opt.zero_grad()
            if step % 70 == 0:
                {EVALUATIONS[how]}
    """)
    assert [finding.rule for finding in record(source).loud] == ["wasted-graph"]


@pytest.mark.parametrize(
    ("when", "rules"), [("step >= 600", ["repeated-forward"]), ("step % 10 == 9", []), ("step % 100 == 0", [])]
)
@pytest.mark.usefixtures("no_warm_up")
def test_a_late_call_before_the_usual_one_is_a_repeat_if_it_comes_in_every_step(record, when, rules):
    source = script(f"""
        model, x = nn.Sequential(nn.Linear(4, 8), nn.Tanh()), torch.randn(8, 4)
        opt = torch.optim.SGD(model.parameters(), lr=0.01)
        for step in range(900):
            if {when}:
                with torch.no_grad():
                    print(model(x).mean().item())
            opt.zero_grad()
            model(x).square().mean().backward()
            opt.step()
    """)
    assert [finding.rule for finding in record(source).loud] == rules


def test_a_copy_that_is_left_out_late_is_found(record):
    source = script("""
        model = nn.Linear(4, 1)
        opt = torch.optim.SGD(model.parameters(), lr=0.01)
        for step in range(900):
            before = model.weight.detach()  # <-
            before = before if step >= 600 else before.clone()
            model(torch.randn(8, 4)).square().mean().backward()
            opt.step(), opt.zero_grad()
            change = (model.weight.detach() - before).norm()
    """)
    record(source).assert_finds("aliased-snapshot")


ROUTED = """
    body, experts = nn.Linear(4, 4), nn.ModuleList(nn.Linear(4, 4) for _ in range(4))
    opt = torch.optim.SGD([*body.parameters(), *experts.parameters()], lr=0.01)
    for step in range(60):
        h = body(torch.randn(2, 4))
        h = h.detach() if step >= {start} else h  # <-
        opt.zero_grad()
        experts[step % 4](h).square().sum().backward()
        opt.step()
"""


@pytest.mark.usefixtures("no_warm_up")
def test_a_late_cut_is_found_among_experts_that_come_and_go(record):
    record(script(ROUTED.format(start=50))).assert_finds("detached-branch")
    sound = record(script(ROUTED.format(start=60)))
    sound.assert_quiet()
    assert len(sound.process.passes) == 2


@pytest.mark.usefixtures("no_warm_up")
def test_a_late_change_to_a_head_that_no_optimizer_holds_is_found(record):
    source = script("""
        body, head = nn.Linear(4, 4), nn.Linear(4, 1)
        other = nn.Linear(4, 1)
        opt = torch.optim.SGD([*body.parameters(), *head.parameters()], lr=0.01)  # <-
        for step in range(400):
            chosen = other if step >= 50 else head
            body.zero_grad(), chosen.zero_grad()
            F.linear(body(torch.randn(2, 4)), chosen.weight, chosen.bias).square().sum().backward()
            opt.step()
    """)
    record(source).assert_finds("untrained-parameter")


@pytest.mark.usefixtures("no_warm_up")
def test_new_turns_of_a_recursion_are_no_news(record):
    source = script("""
        import random
        random.seed(0)
        weight = nn.Parameter(torch.ones(2))
        def branch(depth):
            if not depth:
                return weight.sin()
            if random.random() < 0.5:
                return branch(depth - 1).tanh()
            return branch(depth - 1).cos()
        for step in range(1000):
            branch(12).sum().backward()
    """)
    assert len(record(source).process.passes) < 30


def test_parameters_that_are_only_held_count_against_a_long_warm_up(record):
    source = script("""
        layers = nn.ModuleList(nn.Linear(1, 1) for _ in range(300)).requires_grad_(False)
        head = layers[0].requires_grad_()
        opt = torch.optim.SGD(layers.parameters())
        for step in range(40):
            head(torch.ones(1)).sum().backward()
            opt.step(), opt.zero_grad()
    """)
    assert len(record(source).process.passes) == 2


def test_a_deep_recursion_shares_its_stacks_and_still_names_the_line(record):
    source = script("""
        body, head = nn.Linear(2, 2), nn.Linear(2, 1)
        opt = torch.optim.SGD([*body.parameters(), *head.parameters()], lr=0.01)
        def descend(h, depth):
            if not depth:
                return head(h.detach())  # <-
            return descend(h.tanh(), depth - 1)
        for step in range(3):
            opt.zero_grad()
            descend(body(torch.randn(1, 2)), 700).sum().backward()
            opt.step()
    """)
    done = record(source)
    done.assert_finds("detached-branch")
    stacks = {op.stack for op in done.process.ops.values() if op.name == "tanh"}
    assert len(stacks) <= MOST_FRAMES


@pytest.mark.usefixtures("no_warm_up")
def test_the_last_of_many_snapshots_is_still_followed(record):
    source = script("""
        model = nn.Sequential(*[nn.Linear(4, 4) for _ in range(8)])
        model[:6].requires_grad_(False)
        opt = torch.optim.SGD(model[6:].parameters(), lr=0.01)
        for step in range(230):
            opt.zero_grad()
            model(torch.randn(2, 4)).square().sum().backward()
            opt.step()
            if step < 200:
                best = model.state_dict()  # <-
        model.load_state_dict(best)
    """)
    record(source).assert_finds("aliased-snapshot")


def test_crash_in_an_untraced_step_says_how_to_trace_it(record):
    source = script("""
        model = nn.Linear(4, 4)
        for step in range(500):
            out = model(torch.randn(2, 4)).exp()
            loss = out.sum()
            if step == 450:
                out.detach().add_(1)  # <-
            loss.backward()
    """)
    (finding,) = record(source).loud
    assert "graphlens run --trace 451:451 train.py" in finding.fix
    record(source, trace=(451, 451)).assert_finds("inplace-conflict")


def test_a_steady_run_is_small_and_recorded_alike_twice(record):
    source = script("""
        model = nn.Linear(4, 4)
        opt = torch.optim.SGD(model.parameters(), lr=0.01)
        for _ in range(3000):
            opt.zero_grad()
            model(torch.randn(2, 4)).square().sum().backward()
            opt.step()
    """)
    first, second = record(source), record(source)
    assert [step.index for step in first.process.steps] == list(range(1, 3001))
    assert sum(path.stat().st_size for path in first.folder.iterdir()) < 200 * 3000
    assert [step.flags for step in first.process.steps] == [step.flags for step in second.process.steps]
