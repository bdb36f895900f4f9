"""What was kept as a snapshot is an alias, and has changed along with the original.

`detach()`, `.data`, `.grad`, `.numpy()` and `state_dict()` share memory with their source. The rule fires
when such an alias has been overwritten and is then written back into, or combined with, the tensor that
it aliases; or when one line keeps taking them and they pile up.

It stays quiet for live views that are used on purpose, as in a moving average, and for aliases that are
never read again.

```diff
 model = nn.Linear(8, 1)
 optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
-initial = model.state_dict()  # <-
+initial = {name: value.clone() for name, value in model.state_dict().items()}

 for _ in range(20):
     optimizer.zero_grad()
     model(torch.randn(64, 8)).square().mean().backward()
     optimizer.step()
 model.load_state_dict(initial)
```
"""

from collections.abc import Iterator

from graphlens.analysis.process import Process, mask_of
from graphlens.rules.finding import Finding, Related, Severity
from graphlens.trace.records import StaleAlias

SEVERITY = Severity.ERROR
COPIES = {
    "state_dict": "copy.deepcopy(model.state_dict())",
    "numpy": ".numpy().copy()",
    "grad": ".grad.clone()",
    "data": ".data.clone()",
    "detach": ".detach().clone()",
}


def check(process: Process) -> Iterator[Finding]:
    places = process.places
    for alias in {places.of(each.taken): each for each in reversed(process.all(StaleAlias))}.values():
        source = process.leaf_name(alias.leaf) if alias.leaf else "a tensor"
        if alias.pile:
            message = f"{alias.pile} snapshots of {source} are all the same memory, and show only its latest values"
        else:
            message = f"a snapshot of {source} is an alias, and was overwritten before it was used"
        yield Finding(
            message,
            places.of(alias.taken),
            "this shares memory; it does not copy",
            f"take a copy, with {COPIES.get(alias.how, COPIES['detach'])}.",
            [
                Related(places.of(alias.overwritten), "overwritten here"),
                Related(places.of(alias.used), "used as if it still had the old values"),
            ],
            stack=alias.taken,
            leaves=mask_of([alias.leaf]),
            caption="keeps an alias of these, not a copy" * bool(alias.leaf),
        )
