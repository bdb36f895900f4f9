"""`detach_()` comes after the tensor has been used, and a later backward flows through that use.

`detach_()` changes only what happens to the tensor from then on. The ops that have used it keep their
edges, so gradient still flows and nothing is freed. If one of them saved the tensor, backward fails.

It stays quiet once that graph's passes are over. The report's `detach_()` table lists every site.

```diff
 cell = nn.Linear(32, 32)
 states = [torch.randn(16, 32)]

-for _ in range(12):
-    states.append(cell(states[-1] + 1).tanh())
-states[-4].detach_()  # <-
+for moment in range(12):
+    previous = states[-1].detach() if moment == 9 else states[-1]
+    states.append(cell(previous + 1).tanh())
 states[-1].sum().backward()
```
"""

from collections.abc import Iterator

from graphlens.analysis import words
from graphlens.analysis.detachments import detachments
from graphlens.analysis.process import Process
from graphlens.rules.finding import Finding, Related, Severity
from graphlens.rules.phrases import fails_here, how_to_trace
from graphlens.trace.crashes import CrashKind

SEVERITY = Severity.ERROR


def check(process: Process) -> Iterator[Finding]:
    crashes = {crash.step: crash for crash in process.crashes if crash.kind == CrashKind.DETACHED_IN_PLACE}
    late = [site for site in process.ask(detachments) if site.late_use and site.step in process.step_at]
    for site in late:
        crash = crashes.get(site.step)
        use = next((op for op in site.uses if crash and op.id == crash.saver), site.late_use)
        backward = Related(process.places.of(process.step_at[site.step].stack), "backward flows through that use")
        if crash:
            message = "detach_() comes after an op has saved the tensor, so backward fails"
        else:
            names, _ = process.describe(site.leaves)
            message = f"detach_() comes too late: gradient still flows to {names}, and {words.size(site.held)} stay"
        yield Finding(
            message,
            site.location,
            "this does not cut earlier uses",
            "detach before the use, as in `x = x.detach()`, and compute from the result.",
            [
                Related(process.places.of(use.stack if use else 0), "used here first"),
                fails_here(process, crash) if crash else backward,
            ],
            site.step,
            stack=process.ops[-site.op.args[0]].stack,
            caption="detach_() on this result comes too late",
            crash=crash,
            subjects={("crash", site.step)},
        )
    for crash in () if late else crashes.values():
        yield Finding(
            "backward needs a saved tensor on which detach_() has been called",
            process.places.of(crash.stack),
            "backward fails here",
            f"detach before the use, as in `x = x.detach()`. {how_to_trace(process, crash.step, crash.step)}",
            step=crash.step,
            crash=crash,
        )
