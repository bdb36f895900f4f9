"""A saved tensor changes before its backward pass, and torch does not notice.

Writes through `.data` or through numpy bypass the version check. Backward then computes with the new
values, and the gradient is wrong without any error. For numpy the line blamed is the one that shared the
memory, since the write itself cannot be seen.

It stays quiet for BatchNorm's running statistics, for writes after the backward pass, and for writes that
leave the values as they were.

```diff
 model = nn.Sequential(nn.Linear(8, 8), nn.Tanh())
 optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

 for _ in range(20):
     output = model(torch.randn(64, 8))
-    output.data *= 0.5  # <-
+    output = output * 0.5
     optimizer.zero_grad()
     output.square().mean().backward()
     optimizer.step()
```
"""

from collections.abc import Iterator

from graphlens.analysis import words
from graphlens.analysis.graphs import op_name
from graphlens.analysis.process import Process
from graphlens.rules.finding import Finding, Related, Severity
from graphlens.trace.records import Mutation

SEVERITY = Severity.ERROR
HIDDEN_BY = ("leaked-history", "discarded-detach")


def check(process: Process) -> Iterator[Finding]:
    places = process.places
    mutations = [each for each in process.all(Mutation) if each.saver in process.ops and each.step in process.step_at]
    for first in {each.stack: each for each in reversed(mutations)}.values():
        saver, step = process.ops[first.saver], process.step_at[first.step]
        what = process.leaf_name(first.leaf) if first.leaf else "a tensor"
        times = words.counted(len({each.step for each in mutations if each.stack == first.stack}), "traced step")
        if first.through_numpy:
            label, fix = (
                "this shares its memory with numpy",
                "copy the array here, so that later writes leave the tensor alone.",
            )
        else:
            label, fix = (
                "changed here, unknown to autograd",
                "compute a new tensor instead, or write only after the backward pass.",
            )
        yield Finding(
            f"{what} changes after {op_name(saver.name)} has saved it, so the gradient is wrong ({times})",
            places.of(first.stack),
            label,
            fix,
            [
                Related(places.of(saver.stack), "saved here"),
                Related(places.of(step.stack), "backward uses the new values"),
            ],
            first.step,
            stack=saver.stack,
            caption="lets what this op has saved change",
            subjects={"history"} if step.old_nodes else set(),
        )
