"""Several graphs at once that are no pile: those that wait for one backward, and each model's last."""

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


ENSEMBLE = """
    class Member:
        def __init__(self):
            self.model, self.losses = nn.Linear(4, 1), []
            self.opt = torch.optim.SGD(self.model.parameters(), lr=0.01)
        def learn(self, x):
            self.loss = self.model(x).square().mean()
            self.opt.zero_grad(), self.loss.backward(), self.opt.step()
            self.losses.append({logged})  # <-
    members = [Member() for _ in range({members})]
    for x in torch.randn(12, 16, 4):
        for member in members:
            member.learn(x)
"""


@pytest.mark.parametrize("members", [2, 6, 20])
def test_each_member_of_an_ensemble_may_keep_its_last_loss(record, tracing, members):
    record(script(ENSEMBLE.format(members=members, logged="self.loss.item()"))).assert_quiet()
    record(script(ENSEMBLE.format(members=members, logged="self.loss"))).assert_finds("retained-graph")


TASKS = """
    import collections
    trunk, heads = nn.Linear(4, 4), nn.ModuleList(nn.Linear(4, 1) for _ in range(7))
    opt = torch.optim.SGD([*trunk.parameters(), *heads.parameters()], lr=0.01)
    kept, recent = {{}}, collections.deque(maxlen=7)
    for step, x in enumerate(torch.randn(90, 16, 4)):
        loss = heads[step % 7](trunk(x)).square().mean()
        opt.zero_grad(), loss.backward(), opt.step()
        {}  # <-
"""


def test_each_task_may_keep_its_last_loss(record, tracing):
    record(script(TASKS.format("kept[step % 7] = loss"))).assert_quiet()


@pytest.mark.parametrize("store", ["kept[step] = loss", "kept[step // 9] = loss", "recent.append(loss)"])
def test_what_grows_or_queues_is_a_pile(record, tracing, store):
    record(script(TASKS.format(store))).assert_finds("retained-graph")


LAYERS = """
    from torch.nn.utils import prune
    model, kept = nn.Sequential(*[nn.Linear(4, 4) for _ in range(6)]), []
    opt = torch.optim.SGD(model.parameters(), lr=0.01)
    {once}
    for x in torch.randn({steps}, 16, 4):
        opt.zero_grad(), model(x).square().mean().backward(), opt.step()
        {each_step}  # <-
"""
FROM_EACH_PARAMETER = [
    "kept.append([each.clone() for each in model.parameters()])",
    "kept.append({name: each.square().sum().sqrt() for name, each in model.named_parameters()})",
]


@pytest.mark.parametrize("steps", [0, 20])
@pytest.mark.parametrize("once", [*FROM_EACH_PARAMETER, "for each in model: prune.l1_unstructured(each, 'weight', 2)"])
def test_one_result_for_each_parameter_is_no_pile(record, tracing, once, steps):
    record(script(LAYERS.format(once=once, steps=steps, each_step=""))).assert_quiet()


@pytest.mark.parametrize("each_step", FROM_EACH_PARAMETER)
def test_one_for_each_parameter_and_step_is(record, tracing, each_step):
    record(script(LAYERS.format(once="", steps=20, each_step=each_step))).assert_finds("retained-graph")


def test_a_loop_that_ends_after_a_forward_pass_wastes_nothing_that_could_be_saved(record, tracing):
    source = """
    model = nn.Sequential(nn.Linear(8, 64), nn.Tanh(), nn.Linear(64, 1)).requires_grad_(False)
    for x in torch.randn(10, 16, 8):
        for attempt in range(5):
            loss = model(x.requires_grad_()).square().mean()
            if attempt == 2:
                break
            x = (x + 0.01 * torch.autograd.grad(loss, x)[0].sign()).detach()
    """
    record(script(source)).assert_quiet()
