"""Random models with one cut: the starved parameters are those whose `.grad` plain torch leaves at None."""

from helpers import execute, script
from hypothesis import given
from hypothesis import strategies as st

from graphlens.analysis.process import leaves_in, union

CUTS = [
    "{}.detach()",
    "{}.data",
    "torch.tensor({}.tolist())",
    "torch.from_numpy({}.detach().numpy() * 2)",
    "({} > 0).float()",
    "{}.detach().clone().requires_grad_()",
    "torch.Tensor({}.tolist())",
]
LAYERS = st.lists(
    st.tuples(st.integers(0, 9), st.integers(0, 9), st.sampled_from(["+", "*"]), st.sampled_from(["tanh", "sin"])),
    min_size=1,
    max_size=6,
)


def build(layers, loss, cut=None):
    lines = [
        f"net = nn.ModuleList(nn.Linear(3, 3) for _ in range({len(layers)}))",
        "opt = torch.optim.SGD(net.parameters(), lr=0.01)",
        "for _ in range(3):",
        "    h0 = torch.randn(5, 3)",
    ]
    unused = set()
    for number, (first, second, operator, activation) in enumerate(layers, 1):
        first, second = first % number, second % number
        unused = unused - {first, second} | {number}
        lines.append(f"    h{number} = net[{number - 1}](h{first} {operator} h{second}).{activation}()")
        lines.append(f"    logged = h{number}.mean().item()")
        if cut and cut[0] % len(layers) + 1 == number:
            lines.append(f"    h{number} = {cut[1].format(f'h{number}')}  # <-")
    lines.append(f"    loss = {loss.format(' * '.join(f'h{number}' for number in sorted(unused)))}")
    return script("\n".join([*lines, "    opt.zero_grad()", "    loss.backward()", "    opt.step()", ""]))


LOSSES = st.sampled_from(["({}).square().mean()", "F.l1_loss({}, h0)"])


@given(LAYERS, LOSSES, st.tuples(st.integers(0, 9), st.sampled_from(CUTS)))
def test_a_planted_cut_is_blamed_for_just_the_starved_parameters(record, layers, loss, cut):
    done = record(build(layers, loss, cut))
    plain = execute(done.path).variables["net"]
    starved = {f"net.{name}" for name, parameter in plain.named_parameters() if parameter.grad is None}
    leaves = union(each.leaves for each in done.assert_finds("detached-branch").cuts)
    assert {done.process.leaf_name(leaf) for leaf in leaves_in(leaves)} == starved


@given(LAYERS, LOSSES)
def test_nothing_planted_is_silent(record, layers, loss):
    record(build(layers, loss)).assert_quiet()
