"""The result of `x.detach()` is thrown away.

`detach()` returns a new tensor and leaves `x` as it was, history and all. Whatever it was meant to
prevent still happens; a leak or a crash that follows from it is not reported a second time.

```diff
 cell = nn.GRUCell(4, 32)
 optimizer = torch.optim.SGD(cell.parameters(), lr=0.01)
 state = torch.zeros(16, 32)

 for _ in range(20):
     state = cell(torch.randn(16, 4), state)
     optimizer.zero_grad()
     state.square().mean().backward()
     optimizer.step()
-    state.detach()  # <-
+    state = state.detach()
```
"""

from collections import Counter
from collections.abc import Iterator

from graphlens.analysis import words
from graphlens.analysis.flow import Flow
from graphlens.analysis.process import Process
from graphlens.rules.finding import Finding, Severity
from graphlens.rules.phrases import lines_of
from graphlens.trace.records import OpFlag

SEVERITY = Severity.WARNING


def check(process: Process) -> Iterator[Finding]:
    dropped = [op for op in process.ops.values() if op.flags & OpFlag.DROPPED]
    for location, count in Counter(process.places.of(op.stack) for op in dropped).items():
        ops = [op for op in dropped if process.places.of(op.stack) == location]
        name = (location.expression.partition(".detach()")[0] if location else "") or "x"
        times = words.counted(count, "traced call")
        finding = Finding(
            f"the result of detach() is thrown away, so `{name}` keeps its history ({times})",
            location,
            "this changes nothing",
            f"keep the result, as in `{name} = {name}.detach()`.",
            stack=ops[0].stack,
        )
        finding.subjects = lines_of(process.ask(Flow).behind(-op.args[0] for op in ops[-16:]))
        yield finding
