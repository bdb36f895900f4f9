"""What scripts do before and after they train, each beside the fault that it resembles."""

import pytest
from helpers import script

AROUND_TRAINING = """
model = nn.Sequential(nn.Linear(8, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 64), nn.Linear(64, 1))
opt, kept = torch.optim.SGD(model.parameters(), lr=0.01), []
{before}
for x in torch.randn(30, 4, 8):
    opt.zero_grad(), model(x).square().mean().backward(), opt.step()
{after}
"""
PASSES = """
for x in torch.randn({}, 8):
    model.zero_grad()  # <-
    model(x.requires_grad_()).sum().backward()
    {}
"""
MASKS = "masks = [each.abs() > each.abs().median() for each in model.parameters()]  # <-"


def around(before="", after=""):
    return script(AROUND_TRAINING.format(before=before, after=after))


@pytest.mark.parametrize("read", ["x.grad", "x.grad.detach()", "x.grad.data"])
def test_saliency_that_is_only_stored(record, tracing, read):
    record(around(after=PASSES.format(12, f"kept.append({read})"))).assert_quiet()


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_few_trial_passes(record, tracing, when):
    record(around(**{when: PASSES.format(5, "")})).assert_quiet()


def test_hooks_that_explain_a_trained_model(record, tracing):
    hook = "model[1].register_forward_hook(lambda _, __, output: output.register_hook(kept.append) and None)"
    record(around(after=f"model.eval(), {hook}" + PASSES.format(20, ""))).assert_quiet()


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_phase_that_lacks_its_update(record, when):
    record(around(**{when: PASSES.format(20, "")})).assert_finds("stale-gradient")


def test_a_mask_for_each_parameter(record, tracing):
    record(around(before=MASKS)).assert_quiet()
    record(around(before=f"for _ in range(3): {MASKS}")).assert_finds("wasted-graph")
