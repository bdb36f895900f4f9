"""A signal handler or a finalizer can run in the middle of graphlens's code. It must work as it does anywhere else."""

import os
import signal
import traceback

import pytest
from helpers import script

from graphlens.capture import internals, operations, steady, totals, variables

LOOP = """
    import signal, threading
    model = nn.Sequential(nn.Linear(2, 2), nn.Tanh())
    opt, caught = torch.optim.SGD(model.parameters(), lr=0.1), []
    def in_a_thread():
        thread = threading.Thread(target=lambda: (model.state_dict(), model(torch.ones(2)).detach()))
        thread.start()
        thread.join(60)
        caught.append(thread.is_alive())
    def handler(*_):
        {}
    earlier = signal.signal(signal.SIGUSR1, handler)
    for step in range(30):
        try:
            opt.zero_grad()
            model(torch.ones(2)).sum().backward()
            opt.step()
        except BaseException as error:
            caught.append(error)
    signal.signal(signal.SIGUSR1, earlier)
"""
PLACES = {
    "a traced op": (operations, "new_nodes"),
    "a steady step": (steady, "walk"),
    "the reading of a slot": (totals, "untyped_storage"),
    "the description of a slot": (internals, "saved_objects"),
    "the search for names": (variables, "members"),
    "a write": (os, "write"),
}


@pytest.fixture(params=PLACES)
def _signalled(request, monkeypatch, no_warm_up):
    """Sends one signal from inside that place, once the script handles it."""
    owner, name = PLACES[request.param]
    original, sent = getattr(owner, name), []

    def signalling(*args):
        result = original(*args)
        if not sent and callable(signal.getsignal(signal.SIGUSR1)):
            sent.append(True)
            signal.raise_signal(signal.SIGUSR1)
        return result

    monkeypatch.setattr(owner, name, signalling)


@pytest.mark.usefixtures("_signalled")
@pytest.mark.parametrize("kind", ["TimeoutError", "RuntimeError", "KeyboardInterrupt"])
def test_what_a_handler_raises_reaches_the_program(record, kind):
    done = record(script(LOOP.format(f"raise {kind}")))
    (error,) = done.outcome.variables["caught"]
    frames = traceback.extract_tb(error.__traceback__)
    assert type(error).__name__ == kind
    assert frames[-1].name == "handler"
    assert [each.name for each in frames if "graphlens" in each.filename.removeprefix(str(done.path))] == []
    assert len(done.process.steps) >= 29
    done.assert_quiet()


@pytest.mark.usefixtures("_signalled")
def test_a_handler_can_wait_for_a_thread_that_uses_torch(record):
    done = record(script(LOOP.format("in_a_thread()")))
    assert done.outcome.variables["caught"] == [False]
    done.assert_quiet()
