"""The records of a trace. docs/formats.md describes how they fit together.

Records are stored as JSON arrays, so a field's position is part of the format: add fields at the
end, with a default. Ids start at 1, and 0 means "none".
"""

from typing import Final

from msgspec import Struct

FORMAT: Final = 1
MOST_SHARED: Final = 8

Shape = tuple[int, ...]
Ids = tuple[int, ...]


class Header(Struct):
    """The first line of a process's file."""

    format: int
    rank: int
    host: str
    pid: int
    torch: str
    libraries: list[str]
    """Folders of the standard library, site-packages and graphlens."""


class Part(Struct, array_like=True, omit_defaults=True, gc=False):
    """A piece of a record."""


class Record(Part, tag=str.lower):
    """One line."""


# Definitions: written once and referred to by id.


class Site(Record):
    id: int
    file: str
    line: int
    function: str
    text: tuple[str, ...] = ()
    """The source, from `line` on."""
    columns: tuple[int, int] | None = None
    """The expression's extent in the first line, in characters."""


class Stack(Record):
    id: int
    site: int
    caller: int = 0


class Leaf(Record):
    """A parameter, or another tensor that asks for a gradient. A later record replaces an earlier one."""

    id: int
    name: str
    shape: Shape
    parameter: bool
    module: int = 0
    stack: int = 0
    """Where it was made."""


class LeafSet(Record):
    id: int
    leaves: Ids


class Module(Record):
    """A later record replaces an earlier one."""

    id: int
    name: str
    kind: str


class Optimizer(Record):
    """A later record adds leaves."""

    id: int
    kind: str
    stack: int
    leaves: Ids


class Storage(Part):
    size: int
    device: str
    parameter: bool = False


class Saved(Part):
    slot: str
    shape: Shape
    dtype: str
    size: int
    """The bytes of the tensor itself, which are fewer than its storage's if it is a small view."""
    storage: int
    """An index into the graph's storages, or -1 where the node hides the tensor."""
    packed: str = ""
    """Either "checkpoint" or "hook", if a pack hook made it."""


class Node(Part):
    kind: str
    inputs: Ids
    """Indices of the nodes that this one sends gradient to."""
    shape: Shape | None = None
    stack: int = 0
    op: str = ""
    group: int = -1
    """Nodes that one call made share the index of the first of them."""
    module: int = 0
    saved: tuple[Saved, ...] = ()
    leaf: int = 0
    old: bool = False
    """Left from an earlier iteration."""


class Graph(Record):
    id: int
    structure: int
    """Equal for graphs with the same nodes and edges, whatever their shapes."""
    nodes: list[Node]
    storages: list[Storage]
    roots: int
    """The first so many nodes are the roots."""
    targets: Ids = ()
    """The nodes whose gradient was asked for, if the pass was limited to some."""


# The timeline: written at every step and update.


class StepFlag:
    ACCUMULATES: Final = 1  # backward(), as opposed to autograd.grad
    RETAINS: Final = 2
    CREATES_GRAPH: Final = 4
    TRACED: Final = 8
    HIDES_TENSORS: Final = 16
    APPROXIMATE: Final = 32
    NONFINITE_LOSS: Final = 64
    FAILED: Final = 128


class Step(Record):
    """A later record replaces an earlier one."""

    index: int
    stack: int
    nodes: int
    saved_bytes: int
    parameter_bytes: int
    structure: int
    graph: int
    leaves: int
    """The set of leaves that this pass computes a gradient for."""
    flags: int
    alive: int = 0
    """Earlier steps whose graphs are still alive, apart from those that this step reaches."""
    alive_bytes: int = 0
    """An upper bound on what those still hold of their saved tensors."""
    shared: Ids = ()
    """The steps that last walked nodes that this one reaches. Of more than 8, the first and the last 7."""
    old_nodes: int = 0
    old_bytes: int = 0
    devices: dict[str, int] | None = None
    """Saved bytes by device, unless all are on the CPU."""


class Update(Record):
    optimizer: int
    stack: int
    after: int
    """The step that came before."""


class Moved(Record):
    """Leaves that no optimizer steps, and whose values have changed since they were first traced."""

    leaves: Ids


class Crash(Record):
    """An error that autograd raised."""

    kind: str
    message: str
    stack: int
    step: int
    """The step that failed or, if `in_backward` is not set, the one that would have come next."""
    in_backward: bool = False
    at: int = 0
    """The id of the next op, if tracing was on."""
    saver: int = 0
    """The op whose node could not unpack what it had saved."""
    saver_kind: str = ""
    write: int = 0
    """The stack that changed the tensor in question, or that left gradients off."""
    leaf: int = 0


class NonFinite(Record):
    """Where NaN or infinity turned up in a step. Nodes are indices into the step's graph."""

    step: int
    forward: Ids = ()
    """Ops that made one, those that made a NaN first."""
    forward_node: int = -1
    """In a step that was not traced: the earliest node known to have made one."""
    backward: Ids = ()
    """Nodes whose backward yielded one, in the order in which they ran."""
    spoiled: Ids = ()
    """Leaves whose values were not finite when the step began."""


class Gap(Record):
    """Something that capture could not observe."""

    text: str


class Compiled(Record):
    """The process has called compiled code, in which nothing can be observed."""


class End(Record):
    stopped: bool = False
    """Ended by `--steps`."""
    raised: bool = False
    """Ended by an exception."""


# The tape: written while tracing. Op ids are its clock, and `at` is the id of the next op.


class OpFlag:
    GRAD: Final = 1  # the result requires a gradient
    LEAF: Final = 2  # stands for the value of `leaf`
    GRADIENT: Final = 4  # is the gradient of `leaf` or, with WRITE, changes it
    WRITE: Final = 8
    CLEAR: Final = 16  # replaces what was there
    NO_GRAD: Final = 32
    DISCRETE: Final = 64  # an integer or boolean result
    FLAT: Final = 128  # the derivative is zero everywhere
    TIMES_ZERO: Final = 256
    DROPPED: Final = 512  # the source throws the result away
    ESCAPE: Final = 1024  # the result is a Python number, list or array
    FUNCTION: Final = 2048  # a custom autograd.Function
    OPAQUE: Final = 4096  # made by code that cannot be traced
    EARLIER: Final = 8192  # made while tracing was off
    LINK: Final = 16384  # no call of its own: one of several results, or a value changed through an alias
    ABSENT: Final = 32768  # with GRADIENT: it was asked for, and was None
    SINGULAR: Final = 65536  # its derivative is infinite somewhere that its value is not


class Op(Record):
    id: int
    name: str
    stack: int
    args: Ids
    """The ops that made its inputs; negative where the value flows but no gradient does."""
    flags: int
    shape: Shape = ()
    call: int = 0
    nodes: int = 0
    saved: tuple[tuple[int, int], ...] = ()
    """An id and the size of each storage that it saved. Parameters are left out."""
    leaf: int = 0
    switch: int = 0
    """The stack that turned gradients off."""


class Call(Record):
    """A call of a module."""

    id: int
    at: int
    module: int
    stack: int
    parent: int
    inputs: Ids
    training: bool


class Repeat(Record):
    """A call that had the inputs and the output of an earlier one since the last update."""

    call: int
    earlier: int
    rewired: bool
    """They differ in what requires a gradient."""


class Backward(Record):
    step: int
    at: int
    roots: Ids
    ops: Ids
    """The op that made each node of the step's graph."""
    inputs: Ids = ()
    carried: Ids = ()
    """Leaves that had a non-zero gradient before the pass."""
    empty: Ids = ()
    """Leaves that have no gradient after it, although it reached them."""
    moved: Ids = ()
    """Leaves that torch knows to have been written since their last traced step."""
    withheld: Ids = ()
    """Custom Functions, as ops, whose backward returned None for an input that needs a gradient."""


class Applied(Record):
    """An optimizer's update. From `held` on, the fields are sets of leaves."""

    optimizer: int
    stack: int
    began: int
    """Steps after this were made by its closure."""
    at: int
    held: int
    used: int
    checked: int = 0
    """Those of which it could be told whether they moved."""
    stalled: int = 0
    nonfinite: int = 0
    zero: int = 0
    repeated: int = 0
    """Those whose gradient no pass has reached since their last update, and which looks as it did then."""


class Mutation(Record):
    """A saved tensor had other values at its backward than when it was saved."""

    step: int
    saver: int
    stack: int
    """The write or, if it was made through numpy, where the memory was shared."""
    through_numpy: bool
    leaf: int = 0


class StaleAlias(Record):
    """An alias whose memory was overwritten met the tensor that it aliases, or such aliases piled up."""

    taken: int
    how: str
    leaf: int
    overwritten: int
    used: int = 0
    pile: int = 0


class Census(Record):
    at: int
    died: tuple[tuple[int, int], ...]
    """Half-open ranges of the ops whose nodes have been freed since the last census."""


class Holder(Record):
    """A variable through which several graphs are alive."""

    path: str
    stack: int
    """The line that stores into it."""
    graphs: int
    ops: Ids
    steps: Ids


class Window(Record):
    """Tracing starts or stops."""

    opens: bool
    at: int
    after: int
    writes: tuple[tuple[int, int], ...] = ()
    """Of the gradients that have lasted since the last window: how often they were written, and the set of leaves."""


Definition = Site | Stack | Leaf | LeafSet | Module | Optimizer | Graph | Moved
Event = Step | Update | Crash | NonFinite | Gap | Compiled | End
TapeRecord = Op | Call | Repeat | Backward | Applied | Mutation | StaleAlias | Census | Holder | Window
AnyRecord = Definition | Event | TapeRecord
