"""Loops with so many steps to an update that only the steps around it are traced."""

import pytest
from helpers import script
from test_late import VARIANTS, late_script

from graphlens.capture.log import ranges
from graphlens.trace.records import StepFlag

pytestmark = pytest.mark.usefixtures("no_warm_up")


def traced_stretches(done):
    return ranges(step.index for step in done.process.steps if step.flags & StepFlag.TRACED)


@pytest.mark.parametrize("batches", [20, 64, 128])
@pytest.mark.parametrize("rule", VARIANTS)
def test_a_long_accumulation_hides_no_fault(record, rule, batches):
    rounds = 30 if rule == "aliased-snapshot" else 4  # it takes snapshots from three rounds to make a pile
    record(late_script(rule, "True", steps=rounds * batches, batches=batches)).assert_finds(rule)


@pytest.mark.parametrize("batches", [20, 100])
@pytest.mark.parametrize("rule", VARIANTS)
def test_nor_one_that_starts_late(record, rule, batches):
    record(late_script(rule, "step >= 700", steps=1600, batches=batches)).assert_finds(rule)


def test_only_the_steps_around_some_updates_are_traced(record):
    done = record(late_script("detached-branch", "False", steps=3000, batches=90))
    done.assert_quiet()
    stretches = [(start, end) for start, end in traced_stretches(done) if start > 160]
    assert max(end - start for start, end in stretches) <= 4
    assert sum(end - start for start, end in stretches) < 80
    assert any(start <= update < end - 1 for start, end in stretches for update in range(2430, 3000, 90))


ROUNDS = """
    import random
    random.seed(0)
    model = nn.ModuleList(nn.Linear(4, 1) for _ in range(3))
    opt = torch.optim.SGD(model.parameters(), lr=1e-5)
    for _ in range(12):
        for step in range({length}):
            {passes}
        nn.utils.clip_grad_norm_(model.parameters(), 1e9)
        opt.step()  # <-
        {clear}
"""
ONE_PASS = "sum(each(torch.randn(2, 4)) for each in model).sum().backward()"
KINDS_OF_ROUND = {
    "clipped": {"length": 80, "passes": ONE_PASS},
    "irregular": {"length": "random.randint(17, 60)", "passes": ONE_PASS},
    "irregular and long": {"length": "random.randint(70, 130)", "passes": ONE_PASS},
    "two passes": {"length": 80, "passes": f"{ONE_PASS}; model[0].weight.square().sum().backward()"},
    "experts": {"length": 80, "passes": "random.choice(model)(torch.randn(2, 4)).sum().backward()"},
}


@pytest.mark.parametrize("kind", KINDS_OF_ROUND)
def test_gradients_that_are_never_cleared(record, kind):
    record(script(ROUNDS.format(clear="", **KINDS_OF_ROUND[kind]))).assert_finds("stale-gradient")
    record(script(ROUNDS.format(clear="opt.zero_grad()", **KINDS_OF_ROUND[kind]))).assert_quiet()


CLEARINGS = ["opt.zero_grad()", "opt.zero_grad(set_to_none=False)", "[p.grad.data.zero_() for p in model.parameters()]"]


@pytest.mark.parametrize("clear", CLEARINGS)
def test_by_products_that_are_cleared_while_tracing_is_off(record, clear):
    source = script(f"""
        model = nn.Linear(4, 1)
        opt = torch.optim.SGD(model.parameters(), lr=1e-4)
        for _ in range(8):
            x = torch.randn(8, 4, requires_grad=True)
            for step in range(50):
                x.grad = None
                model(x).square().sum().backward()
                x.data -= 0.01 * x.grad
            {clear}
            for row in torch.cat([x.detach()] * 5):
                model(row).square().sum().backward()
            opt.step()
    """)
    record(source).assert_quiet()


@pytest.mark.parametrize("clear", CLEARINGS)
def test_a_pass_that_serves_the_weights_only_at_the_end_of_a_round(record, clear):
    source = script(f"""
        model = nn.Linear(4, 1)
        opt = torch.optim.SGD(model.parameters(), lr=1e-4)
        for _ in range(8):
            x = torch.randn(8, 4, requires_grad=True)
            for step in range(90):
                if step == 80:
                    {clear}
                x.grad = None
                model(x).square().sum().backward()
                x.data -= 0.01 * x.grad
            opt.step()
    """)
    record(source).assert_quiet()


@pytest.mark.parametrize(("clear", "rules"), [("slow.zero_grad()", []), ("", ["stale-gradient"])])
def test_an_optimizer_that_steps_rarely_beside_one_that_steps_often(record, clear, rules):
    source = script(f"""
        body, head = nn.Linear(4, 4), nn.Linear(4, 1)
        slow, fast = torch.optim.SGD(body.parameters(), lr=1e-5), torch.optim.SGD(head.parameters(), lr=1e-3)
        for step in range(1, 300):
            head(body(torch.randn(2, 4))).square().sum().backward()
            fast.step(), fast.zero_grad()
            if step % 50 == 0:
                slow.step()
                {clear}
    """)
    assert [finding.rule for finding in record(source).loud] == rules


@pytest.mark.parametrize("batches", [1, 30, 100])
def test_a_hook_that_replaces_a_zero_gradient(record, batches):
    source = script(f"""
        weight, scale = nn.Parameter(torch.randn(4)), nn.Parameter(torch.randn(4))
        weight.register_hook(lambda gradient: gradient + torch.randn(4))
        opt = torch.optim.SGD([weight, scale], lr=1e-3)
        for step in range(1, 600):
            (weight.round() * scale).sum().backward()
            if step % {batches} == 0:
                opt.step(), opt.zero_grad()
    """)
    record(source).assert_quiet()


def test_such_a_hook_in_a_long_closure(record):
    source = script("""
        weight, scale = nn.Parameter(torch.randn(4)), nn.Parameter(torch.randn(4))
        weight.register_hook(lambda gradient: gradient + torch.randn(4))
        opt = torch.optim.LBFGS([weight, scale], lr=0.01, max_iter=100, history_size=3, tolerance_change=-1e9)
        def closure():
            opt.zero_grad()
            loss = (weight.round() * scale).tanh().sum()
            loss.backward()
            return loss
        for _ in range(3):
            opt.step(closure)
    """)
    record(source).assert_quiet()


def test_a_long_accumulation_owes_nothing_to_the_model_of_an_earlier_phase(record):
    source = script("""
        teacher, student, x = nn.Linear(2, 2), nn.Linear(2, 2), torch.randn(4, 2)
        first, second = torch.optim.SGD(teacher.parameters()), torch.optim.SGD(student.parameters())
        for step in range(5):
            teacher(x).square().mean().backward()
            first.step(), first.zero_grad()
        for step in range(600):
            (student(x) - teacher(x).detach()).square().mean().backward()
            if step % 200 == 199:
                second.step(), second.zero_grad()
    """)
    record(source).assert_quiet()


@pytest.mark.parametrize("batches", [8, 100])
def test_gradients_that_are_handed_on_after_a_long_accumulation_are_no_fault(record, batches):
    source = script(f"""
        latent, head = nn.Parameter(torch.randn(4, 4)), nn.Linear(4, 1)
        binary = torch.zeros(4, 4, requires_grad=True)
        opt = torch.optim.SGD([latent, *head.parameters()], lr=1e-4)
        for step in range(1, 3 * {batches}):
            with torch.no_grad():
                binary.copy_(latent.sign())
            head(torch.randn(2, 4) @ binary).square().mean().backward()
            if step % {batches} == 0:
                latent.grad, binary.grad = binary.grad, None
                opt.step(), opt.zero_grad()
    """)
    record(source).assert_quiet()
