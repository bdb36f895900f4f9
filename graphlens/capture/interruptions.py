"""Tells our own errors from those that a signal handler of the program's raises while our code is running."""

from types import TracebackType


def handler_in(error: BaseException) -> TracebackType | None:
    """The traceback from the handler on. A handler is known by being given the frame that it interrupts."""
    outer = error.__traceback__
    while outer and (inner := outer.tb_next):
        for value in inner.tb_frame.f_locals.values():
            if any(each is outer.tb_frame for each in (value if type(value) is tuple else (value,))):
                return inner
        outer = inner
    return None


def pass_on_interruption(error: BaseException) -> None:
    """For where an error is expected, and about to be swallowed."""
    if handler_in(error):
        raise error
