"""Torch refuses an in-place write, at once or in the backward pass.

It refuses at once to write to a leaf that requires a gradient, and to some views. Any other write is
allowed, but backward fails if an op had saved the tensor. The write is often `optimizer.step()`, between a
forward pass and its backward. graphlens shows where the tensor was saved, changed and needed.

```diff
 model = nn.Sequential(nn.Linear(8, 8), nn.Sigmoid())
 batch = torch.randn(64, 8)

 output = model(batch)
-output += batch  # <-
+output = output + batch
 output.square().mean().backward()
```
"""

from collections.abc import Iterator

from graphlens.analysis.graphs import op_name
from graphlens.analysis.process import Process
from graphlens.rules.finding import Finding, Related, Severity
from graphlens.rules.phrases import fails_here, how_to_trace
from graphlens.trace.crashes import CrashKind
from graphlens.trace.naming import node_stem
from graphlens.trace.records import Crash, Update

SEVERITY = Severity.ERROR
HIDDEN_BY = ("leaked-history", "late-detach")
OUT_OF_PLACE = "write it out of place (x = x + y, inplace=False), or to a clone."


def check(process: Process) -> Iterator[Finding]:
    for crash in {each.stack: each for each in reversed(process.crashes)}.values():
        if crash.kind == CrashKind.MODIFIED:
            yield _changed_after_saving(process, crash)
        elif crash.kind in (CrashKind.REFUSED_WRITE, CrashKind.STALE_VIEW):
            yield _refused(process, crash)


def _changed_after_saving(process: Process, crash: Crash) -> Finding:
    saver = process.ops.get(crash.saver)
    what = process.leaf_name(crash.leaf) if crash.leaf else "a tensor"
    who = op_name(saver.name) if saver else node_stem(crash.saver_kind) or "an op"
    if any(update.stack == crash.write for update in process.all(Update)):
        fix = "run that forward pass again after this step, or detach its result if the later loss should not train it."
    elif crash.write:
        fix = OUT_OF_PLACE
    else:
        fix = (
            how_to_trace(process, crash.step, crash.step)
            if crash.step not in process.passes
            else f"find the write, which compiled or scripted code made, and {OUT_OF_PLACE}"
        )
    return Finding(
        f"{what} is changed in place after {who} has saved it for backward",
        process.places.of(crash.write or crash.stack),
        "changed here" if crash.write else "needed here",
        fix,
        [Related(process.places.of(saver.stack if saver else 0), "saved here"), fails_here(process, crash)],
        crash.step,
        stack=saver.stack if saver else 0,
        caption="changes what this op has saved" * bool(saver and crash.write),
        crash=crash,
        subjects={("crash", crash.step)},
    )


def _refused(process: Process, crash: Crash) -> Finding:
    stack = crash.write if crash.kind == CrashKind.STALE_VIEW and crash.write else crash.stack
    if "leaf" in crash.message:
        name = process.leaf_name(crash.leaf) if crash.leaf else "a leaf"
        message = f"torch refuses an in-place write to {name}, which requires a gradient"
        fix = "for an update, write under `with torch.no_grad():`. Otherwise, write to a clone."
    else:
        message = "torch refuses an in-place change to this view"
        fix = "use `x = x.detach()`." if "detach" in crash.message else OUT_OF_PLACE
    return Finding(
        message, process.places.of(stack), "written here", fix, [fails_here(process, crash)], stack=stack, crash=crash
    )
