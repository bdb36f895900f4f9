"""Evaluations and checkpoints between steps cost no traced steps, unless they may matter to the training."""

import pytest
from helpers import script

from graphlens.trace.records import StepFlag

pytestmark = pytest.mark.usefixtures("no_warm_up")

LOOP = """
    import io
    body, head = nn.Sequential(nn.Linear(4, 8), nn.Tanh()), nn.Linear(8, 1)
    model = nn.Sequential(body, head)
    opt = torch.optim.SGD(model.parameters(), lr=0.01)
    @torch.no_grad()
    def evaluate(batches):
        return sum(model(torch.randn(8, 4)).mean().item() for _ in range(batches))
    for step in range(90):
        opt.zero_grad()
        model(torch.randn(8, 4)).square().mean().backward()
        opt.step()
        if step % 20 == 19:
            {interlude}
"""


def traced_steps(done):
    return [step.index for step in done.process.steps if step.flags & StepFlag.TRACED]


@pytest.mark.parametrize("interlude", ["evaluate(200)", "torch.save(model.state_dict(), io.BytesIO())"])
def test_a_harmless_interlude_has_no_step_traced(record, interlude):
    done = record(script(LOOP.format(interlude=interlude)))
    done.assert_quiet()
    assert traced_steps(done) == [1, 2]


@pytest.mark.parametrize(
    ("interlude", "rule"),
    [
        ("best = (evaluate(200), model.state_dict())  # <-", "aliased-snapshot"),
        ("evaluate(200), [model(torch.randn(512, 4)).sum().item() for _ in range(9)]  # <-", "wasted-graph"),
    ],
)
def test_a_fault_that_follows_an_evaluation_is_found(record, interlude, rule):
    source = LOOP.format(interlude=interlude) + "    model.load_state_dict(best[1])\n" * ("best" in interlude)
    record(script(source)).assert_finds(rule)


def test_a_new_call_without_gradients_that_feeds_the_loss_is_followed(record):
    source = script("""
        body, head = nn.Linear(4, 8), nn.Linear(8, 1)
        opt = torch.optim.SGD([*body.parameters(), *head.parameters()], lr=0.01)
        for step in range(60):
            x = torch.randn(8, 4)
            if step >= 40:
                with torch.no_grad():
                    h = body(x)  # <-
            else:
                h = body(x)
            opt.zero_grad()
            head(h).square().mean().backward()
            opt.step()
    """)
    done = record(source)
    done.assert_finds("detached-branch")
    assert 41 in traced_steps(done)


def test_a_loss_module_of_its_own_costs_no_traced_steps(record):
    source = script("""
        model, criterion = nn.Linear(4, 4), nn.MSELoss()
        opt = torch.optim.SGD(model.parameters(), lr=0.01)
        for step in range(40):
            loss = criterion(model(torch.randn(8, 4)), torch.zeros(8, 4))
            opt.zero_grad(), loss.backward(), opt.step()
    """)
    assert traced_steps(record(source)) == [1, 2]


def test_variables_that_keep_their_last_graph_do_not_prolong_the_first_window(record):
    source = script("""
        model = nn.Linear(4, 4)
        opt = torch.optim.SGD(model.parameters(), lr=0.01)
        for step in range(40):
            out = model(torch.randn(8, 4))
            loss = out.square().mean()
            opt.zero_grad()
            loss.backward()
            opt.step()
            spread = out.std()
    """)
    done = record(source)
    done.assert_quiet()
    assert len(traced_steps(done)) <= 4
