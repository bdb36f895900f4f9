"""Which line a cut is due to, and how to put that in words."""

from dataclasses import dataclass, field
from functools import cached_property

from graphlens.analysis.flow import Cut
from graphlens.analysis.places import Location
from graphlens.analysis.process import LeafMask, Process, union
from graphlens.trace.records import Op, OpFlag

LEAVING_TORCH = "keep the value a tensor, and compute with torch's own ops"
REBUILDING = "use the tensor itself, or combine tensors with torch.stack or torch.cat"
ADVICE = {
    "detach": "remove the .detach()",
    "detach_": "remove the .detach_()",
    "data": "use the tensor itself instead of its .data",
    "Variable": "remove Variable(...), which detaches what it is given",
    "Parameter": "use the computed tensor itself: nn.Parameter(...) starts a new leaf",
    "autograd.grad": "pass create_graph=True, so that the gradient has a history of its own",
    **dict.fromkeys(("tensor", "as_tensor", "new_tensor", "asarray"), REBUILDING),
}


@dataclass
class Cause:
    """The cuts that one edit would undo."""

    location: Location | None
    cuts: list[Cut] = field(default_factory=list)
    switch: Location | None = None
    """Where gradients were turned off."""
    left_off: bool = False

    @property
    def op(self) -> Op:
        return self.cuts[0].culprit

    @cached_property
    def leaves(self) -> LeafMask:
        return union(cut.leaves for cut in self.cuts)

    @property
    def label(self) -> str:
        if self.left_off:
            return "gradients are turned off here, and stay off"
        return "this runs with gradients off" if self.switch else "the graph is cut here"

    @property
    def advice(self) -> str:
        if self.left_off:
            return "use `with torch.no_grad():`, which turns gradients back on"
        if self.switch:
            return "run this outside no_grad"
        if self.op.flags & OpFlag.ESCAPE:
            return LEAVING_TORCH
        if self.op.flags & OpFlag.FUNCTION:
            return "give this Function an input that requires a gradient (for checkpoint, pass use_reentrant=False)"
        if self.op.flags & OpFlag.WRITE:
            return "compute with the tensor itself instead of copying its values (see torch.func.functional_call)"
        if self.op.flags & OpFlag.DISCRETE:
            return "integers and booleans have no gradient: use a soft version, or a straight-through estimator"
        return ADVICE.get(self.op.name, "use a differentiable op here")


def causes(process: Process, cuts: list[Cut]) -> list[Cause]:
    found: dict[object, Cause] = {}
    for cut in cuts:
        cause = _cause_of(process, cut.culprit)
        found.setdefault(cause.switch or cause.location, cause).cuts.append(cut)
    return list(found.values())


def _cause_of(process: Process, op: Op) -> Cause:
    places = process.places
    own, switch = places.user_frames(op.stack), places.user_frames(op.switch)
    inner = [site.function for site in places.frames(op.switch)[-3:]]
    is_torchs_own = op.flags & OpFlag.WRITE or op.name in ("data", "detach")
    if not switch or is_torchs_own or any(name.endswith("__exit__") for name in inner):
        return Cause(places.of(op.stack))
    switched_at = places.locate(switch[-1])
    depth = len(switch) - 1
    is_bare = inner[-1] == "set_grad_enabled.__init__" and not any(name.endswith("__enter__") for name in inner)
    is_presumed = len(inner) == 1  # from the source, so it has no frames of torch's
    if is_bare or is_presumed or own[:depth] != switch[:depth] or len(own) <= depth:
        return Cause(switched_at, switch=switched_at, left_off=True)
    if own[depth] == switch[depth]:  # a decorator, or a library's own block, around a deeper call
        if len(own) == depth + 1:
            return Cause(switched_at)
        depth += 1
    return Cause(places.locate(own[depth]), switch=switched_at)
