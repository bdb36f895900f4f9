"""`retain_graph=True` is passed time after time, but no later pass goes through that graph.

The saved tensors then outlive the backward pass, usually until the next forward pass has finished, which
can double the peak memory.

It stays quiet for what `create_graph=True` implies, and for torch's own helpers. The last row of a
Jacobian is only a note.

```diff
 model = nn.Sequential(nn.Linear(8, 256), nn.ReLU(), nn.Linear(256, 1))
 optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

 for _ in range(20):
     loss = model(torch.randn(64, 8)).square().mean()
     optimizer.zero_grad()
-    loss.backward(retain_graph=True)  # <-
+    loss.backward()
     optimizer.step()
```
"""

from collections.abc import Iterator

from graphlens.analysis import words
from graphlens.analysis.process import Process
from graphlens.analysis.training import Training
from graphlens.rules.finding import Finding, Severity
from graphlens.trace.records import StepFlag

SEVERITY = Severity.WARNING
HIDDEN_BY = ("leaked-history",)
FEWEST_TIMES = 3
RELEVANT = StepFlag.RETAINS | StepFlag.CREATES_GRAPH | StepFlag.FAILED


def check(process: Process) -> Iterator[Finding]:
    for stack, steps in process.series.items():
        retaining = [step for step in steps if step.flags & RELEVANT == StepFlag.RETAINS and step.saved_bytes]
        needless = [step for step in retaining if step.index not in process.reused]
        if len(needless) < FEWEST_TIMES + (not process.ended_normally) or not _is_users_choice(process, stack):
            continue
        is_sometimes_needed = len(needless) < len(retaining)
        fates = process.ask(Training).fates
        traced = [step for step in needless if step.index in fates] or [
            step for step in retaining if step.index in fates
        ]
        trains = any(fates[step.index].used for step in traced)
        times = f"{len(needless):,} of {words.counted(len(retaining), 'call')}"
        yield Finding(
            f"retain_graph=True keeps {words.size(needless[-1].saved_bytes)} that no later pass needs ({times})",
            process.places.of(stack),
            "the graph is kept here",
            "pass it only while another pass is to come." if is_sometimes_needed else "remove retain_graph=True.",
            step=needless[0].index,
            subjects={"history"} if needless[-1].old_nodes and not is_sometimes_needed else set(),
            is_minor=is_sometimes_needed and not (trains and needless[0].flags & StepFlag.ACCUMULATES),
        )


def _is_users_choice(process: Process, stack: int) -> bool:
    frames = process.places.frames(stack)
    outside_autograd = [
        site
        for site in frames
        if site.function not in ("backward", "grad", "Tensor.backward") or process.places.is_user(site)
    ]
    location = process.places.of(stack)
    return process.places.is_user(outside_autograd[-1]) or (
        location is not None and "retain_graph" in "".join(location.source)
    )
