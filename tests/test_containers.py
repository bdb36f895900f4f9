"""Tensors that are kept, or handed to torch, in something other than a plain list or dict."""

import pytest
from helpers import script

LOOP = """
    model = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 1))
    parameters, kept = list(model.parameters()), []
    opt, averages = torch.optim.SGD(parameters, lr=0.01), [each.detach().clone() for each in parameters]
    for _ in range(20):
        loss = model(torch.randn(16, 4)).square().mean()
        opt.zero_grad(), loss.backward(), opt.step()
        {}  # <-
"""


@pytest.mark.parametrize(
    ("stored", "path"), [("frozendict(loss=loss)", "kept[*]['loss']"), ("t'loss {loss}'", "kept[*].values")]
)
def test_the_holder_is_named(record, stored, path):
    finding = record(script(LOOP.format(f"kept.append({stored})"))).assert_finds("retained-graph")
    assert finding.message.endswith(f"held by {path}")


@pytest.mark.parametrize("lerp", ["torch.foreach.lerp_", "torch._foreach_lerp_"])
def test_an_average_of_all_the_parameters_at_once(record, lerp):
    finding = record(script(LOOP.format(f"{lerp}(averages, parameters, 0.1)"))).assert_finds("retained-graph")
    assert "no_grad" in finding.fix
    record(script(LOOP.format(f"with torch.no_grad(): {lerp}(averages, parameters, 0.1)"))).assert_quiet()


@pytest.mark.parametrize(
    "update", ["averages[0].lerp_(parameters[0], 0.1)", "averages = torch.foreach.lerp(averages, parameters, 0.1)"]
)
def test_an_average_that_is_one_chain(record, tracing, update):
    assert record(script(LOOP.format(update))).assert_finds("retained-graph").message.endswith("held by averages")
    record(script(LOOP.format(f"with torch.no_grad(): {update}"))).assert_quiet()


def test_looking_for_a_holder_sets_off_no_lazy_import(record, tmp_path, monkeypatch):
    (tmp_path / "never_used.py").write_text("print('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    done = record(script("    lazy import never_used" + LOOP.format("kept.append(loss)")))
    done.assert_finds("retained-graph")
    assert done.outcome.stdout == ""
