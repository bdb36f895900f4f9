"""What findings say, how they are suppressed, and crashes that the cases do not cover."""

import json
import sys

import pytest
from helpers import script

from graphlens.analysis.reach import reach
from graphlens.rules import rule_named

DETACHED = rule_named("detached-branch").page.example(mended=False)

CRASHES = {
    "leaf": ("inplace-conflict", "w = torch.ones(3, requires_grad=True)\nw += 1  # <-"),
    "view of a leaf": ("inplace-conflict", "w = torch.ones(3, requires_grad=True)\nw[:1].zero_()  # <-"),
    "one of several views": (
        "inplace-conflict",
        "a, b = (torch.ones(2, 2, requires_grad=True) * 2).unbind()\na.add_(1)  # <-",
    ),
    "base of several views": (
        "inplace-conflict",
        "x = torch.ones(2, 2, requires_grad=True) * 2\na, b = x.unbind()\nx.add_(1)  # <-\na * 2",
    ),
    "detached in place": (
        "late-detach",
        "h = torch.ones(2, requires_grad=True) * 2\ny = h * h\nh.detach_()  # <-\ny.sum().backward()",
    ),
    "slice as input": (
        "detached-branch",
        "x = torch.ones(2, requires_grad=True)\ny = x.sum()\npart = x[0]  # <-\ntorch.autograd.grad(y, part)",
    ),
    "nothing to train": ("detached-branch", "torch.ones(2).sum().backward()  # <-"),
    "all frozen": (
        "detached-branch",
        "m = nn.Linear(2, 2)\nm.requires_grad_(False)  # <-\nm(torch.ones(2)).sum().backward()",
    ),
    "gradients left off": (
        "detached-branch",
        "m = nn.Linear(2, 2)\ntorch.set_grad_enabled(False)  # <-\nm(torch.ones(2)).sum().backward()",
    ),
    "inference mode": (
        "detached-branch",
        "m = nn.Linear(2, 2)\nwith torch.inference_mode():\n    y = m(torch.ones(2))  # <-\ny.sum().backward()",
    ),
}


@pytest.mark.parametrize(("rule", "body"), CRASHES.values(), ids=CRASHES)
def test_crash_is_explained(record, rule, body):
    done = record(script(body + "\n"))
    assert isinstance(done.outcome.error, RuntimeError)
    assert done.assert_finds(rule).related[-1].label.startswith("fails: ")


def test_an_error_that_the_script_expects_is_only_a_note(record):
    done = record(
        script("""
        w = torch.ones(3, requires_grad=True)
        try:
            w += 1
        except RuntimeError:
            pass
        w.sum().backward()
    """)
    )
    assert [(each.rule, each.severity) for each in done.findings] == [("inplace-conflict", "note")]


def test_conflict_shows_where_it_was_saved_changed_and_needed(record):
    finding = record(rule_named("inplace-conflict").page.example(mended=False)).loud[0]
    lines = [finding.location.source[0], *(each.location.source[0] for each in finding.related)]
    assert [line.split("  #")[0] for line in lines] == [
        "output += batch",
        "output = model(batch)",
        "output.square().mean().backward()",
    ]


def test_holder_is_named_by_its_path(record):
    done = record(
        script("""
        class Meter:
            def __init__(self):
                self.sum = 0
            def add(self, value):
                self.sum += value  # <-
        model, meter = nn.Linear(2, 1), Meter()
        for _ in range(20):
            loss = model(torch.ones(2)).sum()
            loss.backward()
            meter.add(loss)
    """)
    )
    assert done.assert_finds("retained-graph").message.endswith("held by meter.sum")


def test_holder_with_a_key_for_each_step(record):
    done = record(
        script("""
        model, log = nn.Linear(2, 1), {}
        for step in range(20):
            loss = model(torch.ones(2)).sum()
            loss.backward()
            log[f"step {step}"] = loss  # <-
    """)
    )
    assert done.assert_finds("retained-graph").message.endswith("held by log")


GATHERINGS = [
    "kept[step] = out",
    "kept[step].copy_(out)",
    "kept[step] += out",
    "kept.index_copy_(0, torch.tensor([step]), out[None])",
    "kept = 0.9 * kept + 0.1 * out",
    "kept.mul_(0.9).add_(out, alpha=0.1)",
    "kept = torch.max(kept, out)",
    "kept = torch.cat([kept, out[None]])",
]


@pytest.mark.usefixtures("no_warm_up")
@pytest.mark.parametrize("training", ["", "model(torch.randn(8, 4)).sum().backward()"], ids=["alone", "in training"])
@pytest.mark.parametrize("gathering", GATHERINGS)
def test_results_that_are_gathered_in_one_tensor_are_a_pile(record, gathering, training):
    source = script(f"""
        model, kept = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 2)), torch.zeros(40, 2)
        for step in range(40):
            out = model(torch.randn(4))
            {gathering}  # <-
            {training}
    """)
    assert record(source).assert_finds("retained-graph").message.endswith("held by kept")


@pytest.mark.parametrize("turn", ["h = (h @ weight + cell(row)).tanh()", "h = cell(0.9 * h + row)", "h = h.softmax(0)"])
def test_one_graph_that_is_built_in_a_loop_is_no_pile(record, turn):
    source = script(f"""
        cell, weight = nn.Linear(4, 4), torch.randn(4, 4, requires_grad=True)
        h = cell(torch.ones(4))
        for row in torch.randn(40, 4):
            {turn}
        for _ in range(3):
            cell(torch.randn(4)).sum().backward()
    """)
    record(source).assert_quiet()


FIT = """
    model, x = nn.Linear(4, 1), torch.randn(64, 4)
    opt = torch.optim.{optimizer}
    def closure():
        opt.zero_grad()
        loss = F.mse_loss(model(x + {noise} * torch.randn(64, 4)), x.sum(1, True) + 1)
        loss.backward()
        return loss
    for step in range(1200):
        {schedule}
        opt.step(closure)
"""


@pytest.mark.parametrize(
    "optimizer",
    [
        "SGD(model.parameters(), lr=0.05)",
        "SGD(model.parameters(), lr=0.05, weight_decay=0.1)",
        "Adam(model.parameters(), lr=0.03)",
        "LBFGS(model.parameters())",
    ],
)
def test_a_fit_that_has_converged_has_not_stalled(record, optimizer):
    record(script(FIT.format(optimizer=optimizer, noise=0, schedule=""))).assert_quiet()


@pytest.mark.parametrize(
    ("annealed", "trace", "rules"),
    [("step >= 1170", (1180, 1190), []), ("300 < step < 600", None, []), ("step >= 900", None, ["stalled-update"])],
)
def test_a_rate_that_anneals_for_a_while_is_no_stall(record, annealed, trace, rules):
    schedule = f"opt.param_groups[0]['lr'] = 1e-12 if {annealed} else 0.01"
    source = script(FIT.format(optimizer="SGD(model.parameters())", noise=1, schedule=schedule))
    assert [finding.rule for finding in record(source, trace=trace).loud] == rules


def test_graphs_stored_for_a_backward_each_are_no_pile(record):
    record(
        script("""
        policy = nn.Linear(2, 1)
        opt = torch.optim.SGD(policy.parameters(), lr=0.01)
        for episode in range(30):
            chosen = [policy(torch.randn(2)).sigmoid() for _ in range(10 + episode)]
            opt.zero_grad()
            for probability in chosen:
                probability.log().backward()
            opt.step()
    """)
    ).assert_quiet()


def test_a_helper_that_is_called_twice_is_blamed_at_its_second_call(record):
    record(
        script("""
        model, x = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 1)), torch.ones(2)
        opt = torch.optim.SGD(model.parameters(), lr=0.01)
        def predict():
            return model(x)
        for _ in range(4):
            loss = predict().sum()
            with torch.no_grad():
                logged = predict()  # <-
            opt.zero_grad(); loss.backward(); opt.step()
    """)
    ).assert_finds("repeated-forward")


def test_a_compiled_optimizer_is_not_missed(record):
    record(
        script("""
        model = nn.Linear(2, 1)
        opt = torch.optim.SGD(model.parameters(), lr=0.01)
        update = torch.compile(lambda: opt.step(), backend="eager")
        for _ in range(10):
            opt.zero_grad(); model(torch.ones(2)).sum().backward(); update()
    """)
    ).assert_quiet()


def test_an_optimizer_that_never_steps(record):
    record(
        script("""
        model = nn.Linear(2, 1)
        opt = torch.optim.SGD(model.parameters(), lr=0.01)  # <-
        for _ in range(10):
            opt.zero_grad(); model(torch.ones(2)).sum().backward()
    """)
    ).assert_finds("untrained-parameter")


def test_all_layers_under_one_no_grad_block_are_one_finding(record):
    done = record(
        script("""
        class Backbone(nn.Module):
            def __init__(self):
                super().__init__()
                self.first, self.second = nn.Linear(2, 2), nn.Linear(2, 2)
            def forward(self, x):
                x = self.first(x)
                return self.second(x)
        model = nn.ModuleDict({"backbone": Backbone(), "head": nn.Linear(2, 1)})
        opt = torch.optim.SGD(model.parameters(), lr=0.1)
        for _ in range(3):
            with torch.no_grad():
                features = model.backbone(torch.ones(2))  # <-
            opt.zero_grad()
            model.head(features).sum().backward()
            opt.step()
    """)
    )
    assert done.assert_finds("detached-branch").message.startswith("model.backbone gets no gradient (4 parameters")


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Makes a module that counts as a library."""
    library = tmp_path / "site-packages"
    library.mkdir()
    monkeypatch.syspath_prepend(library)

    def write(name, source):
        monkeypatch.delitem(sys.modules, name, raising=False)
        (library / f"{name}.py").write_text(source)
        return library / f"{name}.py"

    return write


@pytest.mark.parametrize(("rounds", "severity"), [(1, "note"), (3, "warning")])
def test_a_graph_that_a_library_wastes_once_for_each_layer_is_a_note(record, install, rounds, severity):
    install("adapters", "def norms(layers, eye):\n    return [layer(eye).detach().norm() for layer in layers]\n")
    source = script(f"""
        import adapters
        model = nn.Sequential(*[nn.Linear(32, 32) for _ in range(4)])
        for _ in range({rounds}):
            adapters.norms(model, torch.eye(32))
        model(torch.ones(32)).sum().backward()
    """)
    assert [(each.rule, each.severity) for each in record(source).findings] == [("wasted-graph", severity)]


def test_terms_inside_a_library_go_by_its_lines(record, install):
    install("losses", "def both(a, b):\n    first = a.square().mean()\n    return first + b.abs().mean()\n")
    source = script("""
        import losses
        a, b = nn.Linear(2, 2), nn.Linear(2, 2)
        losses.both(a(torch.ones(2)), b(torch.ones(2))).backward()
    """)
    assert [term.name for term in reach(record(source).process).terms] == ["losses.py:2", "losses.py:3"]


def test_a_layer_that_a_hook_trains_counts_as_reached(record, cli):
    source = script("""
        encoder, x = nn.Linear(2, 2), torch.ones(3, 2)
        opt = torch.optim.SGD(encoder.parameters(), lr=0.1)
        def relay(gradient):
            with torch.enable_grad():
                encoder(x).backward(gradient)
        for _ in range(3):
            with torch.no_grad():
                cached = encoder(x)
            cached.requires_grad_().register_hook(relay)
            cached.square().mean().backward()
            opt.step(), opt.zero_grad()
    """)
    done = record(source)
    done.assert_quiet()
    assert "reaches encoder, by way of a backward pass inside this one" in cli("why", "encoder", done.folder).out


def test_cut_inside_a_library_shows_both_lines(record, install):
    library = install("featurelib", "def pool(x):\n    return x.detach().mean(0)\n")
    source = script("""
        import featurelib
        a, b = nn.Linear(2, 2), nn.Linear(2, 1)
        opt = torch.optim.SGD([*a.parameters(), *b.parameters()], lr=0.1)
        b(featurelib.pool(a(torch.ones(3, 2)))).sum().backward()  # <-
        opt.step()
    """)
    inside = record(source).assert_finds("detached-branch").related[0].location
    assert (inside.file, inside.line) == (str(library), 2)


@pytest.mark.parametrize(
    ("anchor", "comment", "kept"),
    [
        ("# <-", "# graphlens: ignore[detached-branch]", 0),
        ("# <-", "# graphlens: ignore[late-detach, detached-branch]", 0),
        ("# <-", "# graphlens: ignore[late-detach]", 1),
        ("loss.backward()", "loss.backward()  # graphlens: ignore[detached-branch]", 0),
    ],
)
def test_comment_suppresses(record, anchor, comment, kept):
    assert len(record(DETACHED.replace(anchor, comment)).loud) == kept


def test_select_ignore_and_project_settings(record, cli, tmp_path):
    folder = record(DETACHED).folder

    def count(*options):
        return len(json.loads(cli("report", folder, "--format", "json", *options).out)["findings"])

    assert (count(), count("--select", "late-detach,freed-graph"), count("--ignore", "detached-branch")) == (1, 0, 0)
    settings = tmp_path / "pyproject.toml"
    settings.write_text('\ufeff[tool.graphlens]\r\nignore = ["detached-branch"]\r\n', "utf-8")
    assert (count(), count("--select", "detached-branch")) == (0, 1)
    settings.write_text('[tool.graphlens.per-file-ignores]\n"train.py" = ["detached-branch"]\n')
    assert count() == 0
    settings.write_text("[tool.graphlens]\nignores = []\n")
    assert "unknown key 'ignores'; nearest: ignore" in cli("report", folder).error
    settings.write_text('[tool.graphlens]\nignore = ["detatched-branch"]\n')
    assert "nearest: detached-branch" in cli("report", folder).error


@pytest.mark.parametrize("target", ["parameter", "parameter.data"])
def test_a_layer_that_is_frozen_between_updates_by_hand_is_no_fault(record, target):
    source = script(f"""
        model = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 1))
        for step in range(10):
            model.zero_grad()
            model(torch.randn(16, 4)).square().mean().backward()
            with torch.no_grad():
                for parameter in model.parameters():
                    if parameter.grad is not None:
                        {target} -= 0.01 * parameter.grad
            model[0].requires_grad_(step < 3)
    """)
    record(source).assert_quiet()


def test_updates_from_inside_backward_leave_no_graph_looking_wasted(record):
    source = script("""
        model = nn.Sequential(nn.Linear(8, 16), nn.Tanh(), nn.Linear(16, 4))
        optimizers = {parameter: torch.optim.SGD([parameter], lr=0.1) for parameter in model.parameters()}
        def update(parameter):
            optimizers[parameter].step()
            optimizers[parameter].zero_grad()
        for parameter in optimizers:
            parameter.register_post_accumulate_grad_hook(update)
        for _ in range(300):
            model(torch.randn(16, 8)).square().mean().backward()
    """)
    done = record(source)
    assert done.findings == []
    assert len(done.process.passes) < 40


SKIPPING = """
    net, failures = nn.Sequential(nn.Linear(8, 64), nn.ReLU(), nn.Linear(64, 8)), []
    def step(x):
        loss = F.mse_loss(net(x), x)
        if loss.item() > 10:
            raise ValueError("loss spike")
        loss.backward()
    for i, x in enumerate(torch.randn(60, 16, 8)):
        try:
            step(x * (20 if i % 5 == 4 else 1))
        except ValueError as error:
            failures.append({kept})  # <-
"""


def test_a_skipped_batch_is_no_fault_unless_its_exception_is_kept(record):
    record(script(SKIPPING.format(kept="str(error)")), trace=(1, 60)).assert_quiet()
    record(script(SKIPPING.format(kept="error")), trace=(1, 60)).assert_finds("retained-graph")


@pytest.mark.usefixtures("no_warm_up")
def test_a_target_network_that_is_copied_into_unseen_is_still_untrained(record):
    source = script("""
        online, target = nn.Linear(4, 1), nn.Linear(4, 1)
        opt, pairs = torch.optim.SGD(online.parameters(), lr=0.01), list(zip(target.parameters(), online.parameters()))  # <-
        for step in range(300):
            opt.zero_grad()
            (online(torch.randn(8, 4)) - target(torch.randn(8, 4))).square().mean().backward()
            opt.step()
            for copy, original in pairs if step % 70 == 50 else ():
                copy.data.copy_(original.data)
    """)
    record(source).assert_finds("untrained-parameter")
