"""Tells whether a process has ever set a saved-tensor hook. Until it does, unpacking runs no code of the user's.

It is also tripped by whatever else rules out the quick way to read slots: compiling, or new `.data` for an activation.
"""

import functools
from collections.abc import Callable
from typing import Any, Final

from graphlens.capture import internals
from graphlens.capture.shims import Patches, Unbound, hide_our_frames, unseen


class Tripwire:
    """It belongs to the process, not to a recording: a forked worker inherits the hooks too."""

    def __init__(self) -> None:
        self.is_intact = False
        self.patches = Patches()

    def lay(self) -> None:
        """Only right after torch is imported. Later, hooks may be in force, or their setters bound to other names."""
        self.patches = Patches()
        for owner in internals.HOOK_STACK_OWNERS:
            self.patches.add(owner, internals.PUSH_HOOKS, Unbound(self._tripping(getattr(owner, internals.PUSH_HOOKS))))
        self.patches.add(internals.SavedTensor, "register_hooks", self._tripping(internals.SavedTensor.register_hooks))
        self.patches.set(True)
        self.is_intact = True

    def trip(self) -> None:
        self.is_intact = False
        self.patches.set(False)

    def _tripping(self, setter: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(setter)
        @unseen
        def set_hooks(*args: Any, **kwargs: Any) -> Any:
            try:
                if self.is_intact:
                    self.trip()
                return setter(*args, **kwargs)
            except BaseException as error:
                hide_our_frames(error)
                raise

        return set_hooks


tripwire: Final = Tripwire()
