"""Losses that wait for one backward, and those that are left over when an epoch ends first."""

import pytest
from helpers import script

LOOP = """
    model, critic = nn.Linear(4, 1), nn.Sequential(nn.Linear(4, 64), nn.Tanh(), nn.Linear(64, 1))
    opt, other = torch.optim.SGD(model.parameters(), lr=0.01), torch.optim.SGD(critic.parameters(), lr=0.01)
    def epoch(is_training):
        waiting = {empty}
        for step, x in enumerate(torch.randn({batches}, 16, 4), 1):
            {meanwhile}
            waiting += {kept}  # <-
            if is_training and step % {every} == 0:
                other.zero_grad(), {total}.backward(), other.step()
                waiting = {empty}
    for is_training in {epochs}:
        epoch(is_training)
"""
GATHERED = {
    "total": {"empty": "0", "kept": "critic(x).square().mean()", "total": "waiting"},
    "list": {"empty": "[]", "kept": "[critic(x).square().mean()]", "total": "sum(waiting)"},
}
OTHER_STEP = "opt.zero_grad(), model(x).square().mean().backward(), opt.step()"


@pytest.fixture(params=[False, True], ids=["long", "brief"])
def tracing(request):
    if request.param:
        request.getfixturevalue("no_warm_up")


@pytest.mark.parametrize("gathered", GATHERED)
@pytest.mark.parametrize("meanwhile", ["pass", OTHER_STEP], ids=["alone", "beside"])
@pytest.mark.parametrize(("batches", "every", "epochs"), [(20, 7, 1), (13, 7, 3), (20, 20, 1), (70, 40, 2)])
def test_what_is_left_of_a_round_is_no_fault(record, tracing, gathered, meanwhile, batches, every, epochs):
    source = LOOP.format(
        **GATHERED[gathered], meanwhile=meanwhile, batches=batches, every=every, epochs=[True] * epochs
    )
    record(script(source)).assert_quiet()


@pytest.mark.parametrize("gathered", GATHERED)
def test_an_evaluation_that_shares_the_loop_is_one(record, gathered):
    source = LOOP.format(**GATHERED[gathered], meanwhile="pass", batches=12, every=4, epochs=[True, False] * 2)
    record(script(source)).assert_finds("retained-graph")
