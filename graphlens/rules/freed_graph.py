"""A second backward pass enters a graph that the first has freed.

Backward frees the saved tensors as it goes. Two losses that share part of a graph need one backward on
their sum, or `retain_graph=True` on the first, or a `detach()` where the second should stop.

```diff
 trunk = nn.Sequential(nn.Linear(8, 32), nn.Tanh())
 depth, edges = nn.Linear(32, 1), nn.Linear(32, 1)

 shared = trunk(torch.randn(64, 8))
 depth_loss, edge_loss = depth(shared).square().mean(), edges(shared).abs().mean()
-depth_loss.backward()  # <-
-edge_loss.backward()
+(depth_loss + edge_loss).backward()
```
"""

from collections.abc import Iterator

from graphlens.analysis.leaks import carrier, old_ops
from graphlens.analysis.process import Process
from graphlens.rules.finding import Finding, Related, Severity
from graphlens.rules.phrases import fails_here, lines_of
from graphlens.trace.crashes import CrashKind
from graphlens.trace.records import StepFlag

SEVERITY = Severity.ERROR
HIDDEN_BY = ("leaked-history", "discarded-detach")


def check(process: Process) -> Iterator[Finding]:
    for crash in {each.stack: each for each in reversed(process.crashes) if each.kind == CrashKind.FREED}.values():
        step = process.step_at.get(crash.step)
        earlier = [process.step_at[index] for index in (step.shared if step else ()) if index in process.step_at]
        freeing = next((each for each in reversed(earlier) if not each.flags & StepFlag.RETAINS), None)
        shared = process.places.of(carrier(process, step)) if step else None
        name = f"`{shared.target}`" if shared and shared.target else "the shared tensor"
        culprit = f"step {freeing.index}" if freeing else "an earlier pass"
        finding = Finding(
            f"step {crash.step} needs saved tensors that {culprit} has freed",
            process.places.of(freeing.stack if freeing else crash.stack),
            "this frees the graph" if freeing else "this needs the freed graph",
            f"call backward once on the sum of the losses, or pass retain_graph=True here. "
            f"If one loss should not train what is behind {name}, detach it there.",
            [Related(shared, "both passes go through this"), fails_here(process, crash)],
            crash.step,
            caption="has freed this, and all above it" * bool(freeing and shared),
            crash=crash,
            stack=carrier(process, step) if step else 0,
        )
        finding.subjects = {("crash", crash.step)} | lines_of(old_ops(process, step) if step else ())
        yield finding
