"""`graphlens run`, on real processes."""

import os
import pty
import signal
import subprocess
import sys
import time

import psutil
import pytest
from helpers import GRAPHLENS, call, loud_in, script, stored_report

from graphlens.errors import DEBUG_VARIABLE
from graphlens.launch.command import masked
from graphlens.rules import rule_named

LEAK = script("""
    import os, signal, sys, time
    model, kept = nn.Linear(2, 2), []
    for _ in range(30):
        loss = model(torch.ones(2)).square().sum()
        loss.backward()
        kept.append(loss)
""")
WAIT = "print(os.getpid(), flush=True)\ntime.sleep(60)\n"


def start(tmp_path, source, **options):
    (tmp_path / "train.py").write_text(source)
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "start_new_session": True} | options
    return subprocess.Popen([*GRAPHLENS, "run", "--out", "run", "train.py"], cwd=tmp_path, **options)


def is_gone(pid):
    for _ in range(100):
        try:
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                return True
        except psutil.NoSuchProcess:
            return True
        time.sleep(0.05)
    return False


def test_the_script_sees_and_prints_what_it_would_alone(launch, tmp_path):
    (tmp_path / "extra").mkdir()
    (tmp_path / "extra" / "sitecustomize.py").write_text("MARK = 'theirs'")
    source = (
        "import importlib.util, os, sys, sitecustomize\nimportlib.util.find_spec('torch')\nprint('torch' in sys.modules)\n"
        + script("""
        print(__name__, __file__, sys.argv, sys.path, input(), sitecustomize.MARK, {"rich", "typer"} & set(sys.modules))
        os.chdir("/")
        w = torch.ones(2, requires_grad=True)
        for _ in range(3):
            torch.tensor(w)
        y = w.exp()
        y.add_(1)
        y.sum().backward()
    """)
    )
    options = {"input": "typed\n", "env": {"PYTHONPATH": "extra"}}
    done = launch(source, arguments=["--steps", "-m", "a b"], **options)
    plain = call(sys.executable, "train.py", "--steps", "-m", "a b", cwd=tmp_path, **options)
    assert (done.returncode, done.stdout) == (plain.returncode, plain.stdout)
    assert done.stderr.startswith(plain.stderr + "\nerror[inplace-conflict]")
    assert (tmp_path / "run" / "graph.svg").read_text().startswith("<?xml")


def test_the_script_gets_its_own_modules_and_compiles_as_it_would(launch, tmp_path):
    (tmp_path / "resource.py").write_text("MARK = 'theirs'")
    source = script("""
        import resource, torch._dynamo.compiled_autograd as compiled
        model = nn.Linear(2, 2)
        torch.optim.SGD(model.parameters(), lr=0.1)  # the compiler fills its tables now
        whole = torch.compile(backend="eager", fullgraph=True)
        with compiled._enable(whole):
            model(torch.ones(2)).exp().sum().backward()
        print(resource.MARK, whole(lambda array: torch.from_numpy(array) + 1)(torch.ones(1).numpy()))
    """)
    done = launch(source)
    assert (done.returncode, done.stdout) == (0, "theirs tensor([2.])\n")


def test_module_with_fail_on_and_default_folders(tmp_path):
    (tmp_path / "leaky.py").write_text(LEAK + "print(sys.argv[1:])")
    command = [*GRAPHLENS, "run", "--fail-on", "warning", "-m", "leaky", "--out", "x"]
    both = [
        subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
        for _ in range(2)
    ]
    assert [(each.communicate()[0], each.returncode) for each in both] == [("['--out', 'x']\n", 1)] * 2
    assert sorted(path.name for path in (tmp_path / ".graphlens").iterdir()) == [".gitignore", "leaky-1", "leaky-2"]
    assert call(*GRAPHLENS, "diff", cwd=tmp_path).stdout.startswith("No change")


def test_steps_ends_the_script_without_its_clean_up(launch, tmp_path):
    source = script("""
        import atexit, subprocess
        atexit.register(print, "atexit")
        print(subprocess.Popen(["sleep", "60"], start_new_session=True).pid)
        model = nn.Linear(2, 2)
        try:
            for step in range(1000):
                model(torch.ones(2)).sum().backward()
                print("done", step + 1)
        finally:
            print("saving")
    """)
    done = launch(source, "--steps", "150")
    lines = done.stdout.splitlines()
    assert (done.returncode, lines[-1], len(stored_report(tmp_path)["steps"])) == (0, "done 150", 150)
    assert is_gone(int(lines[0]))


@pytest.mark.parametrize(
    ("ending", "code"),
    [
        ("raise KeyError", 1),
        ("os._exit(7)", 7),
        ("os.kill(os.getpid(), signal.SIGKILL)", -9),
        ("import ctypes; ctypes.string_at(0)", -11),
    ],
)
def test_nothing_is_lost_however_the_script_ends(launch, tmp_path, ending, code):
    done = launch(LEAK + ending)
    assert done.returncode == code and "held by kept" in done.stderr
    report = stored_report(tmp_path)
    assert (report["exit_code"], len(report["steps"]), loud_in(report)) == (code, 30, [("retained-graph", 7)])


@pytest.mark.parametrize(
    ("number", "send"), [(signal.SIGTERM, os.kill), (signal.SIGINT, os.kill), (signal.SIGINT, os.killpg)]
)
def test_a_signal_reaches_the_script_once(tmp_path, number, send):
    handler = f"signal.signal({number}, lambda *_: print('got it', flush=True))\nprint(os.getpid(), flush=True)\n"
    running = start(
        tmp_path, LEAK + handler + "time.sleep(2.5)", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    running.stdout.readline()
    assert len(stored_report(tmp_path)["steps"]) == 30  # from another terminal, while it runs
    send(running.pid, number)
    out, error = running.communicate()
    assert (out, running.returncode) == ("got it\n", 0) and "held by kept" in error


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_no_process_outlives_graphlens(tmp_path, number):
    running = start(tmp_path, LEAK + WAIT)
    child = int(running.stdout.readline())
    running.send_signal(number)
    running.communicate()
    assert running.returncode == -number and is_gone(child)
    assert len(stored_report(tmp_path)["steps"]) == 30


def test_out_never_costs_a_file_that_is_not_ours(launch, tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "run" / "graph.svg").write_text("mine")
    refused = launch("print('started')")
    assert (refused.returncode, refused.stdout, (tmp_path / "run" / "graph.svg").read_text()) == (2, "", "mine")
    (tmp_path / "run" / "graph.svg").unlink()
    assert "never imported torch" in launch("print(1)").stderr
    (tmp_path / "run" / "notes.txt").write_text("mine")
    assert "never called backward" in launch("import torch").stderr
    assert (tmp_path / "run" / "notes.txt").read_text() == "mine"
    assert len(list((tmp_path / "run").glob("*.json*"))) == 1


@pytest.mark.parametrize(
    "arguments",
    [["run", "missing.py"], ["run", "--out", "a.py/run", "a.py"], ["run", "--trace", "9:1", "a.py"], ["report", "."]],
)
def test_bad_input_gets_one_line(tmp_path, arguments):
    (tmp_path / "a.py").write_text("print('started')")
    done = call(*GRAPHLENS, *arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1"])
def test_scripts_as_people_save_them(tmp_path, encoding):
    source = rule_named("discarded-detach").page.example(mended=False).replace("    ", "\t").replace("state", "état")
    header = "# coding: latin-1\n" if encoding == "latin-1" else "\n"
    path = tmp_path / "mein Ordner 名" / "tråin.py"
    path.parent.mkdir()
    path.write_bytes((header + source).replace("\n", "\r\n").encode(encoding))
    done = call(*GRAPHLENS, "run", path, cwd=tmp_path)
    assert "mein Ordner 名/tråin.py:15\n   |\n15 | état.detach()  # <-\n   | ^^^^^^^^^^^^^ this" in done.stderr


def test_a_failure_of_ours_never_reaches_the_script(launch):
    sabotage = "import torch, graphlens.capture.values as v\nv.Values.emit = None\n"
    done = launch(sabotage + LEAK + "print('finished')", env={DEBUG_VARIABLE: ""})
    assert (done.returncode, done.stdout) == (0, "finished\n")
    assert "graphlens failed near step" in done.stderr and "Traceback" not in done.stderr


def test_a_full_disk_never_reaches_the_script(launch, tmp_path):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))\n"
    done = launch(full + LEAK + "print('finished')", env={DEBUG_VARIABLE: ""})
    assert (done.returncode, done.stdout) == (0, "finished\n")
    assert "could not be written to the end" in done.stderr and 0 < len(stored_report(tmp_path)["steps"]) < 30


def test_an_old_torch_gets_a_clear_message(launch, tmp_path):
    (tmp_path / "torch.py").write_text("__version__ = '2.5.1'")
    done = launch("import torch; print('ran')")
    assert done.stdout == "ran\n" and "needs torch 2.15 or newer, and this is 2.5.1" in done.stderr


def test_pdb_and_coverage_still_work(launch, tmp_path):
    source = script("w = torch.ones(2, requires_grad=True)\nbreakpoint()\ny = w.exp()\nz = y.sum()\nz.backward()\n")
    session = "b 5\nc\np y.shape\nn\nc\n"
    assert launch(source, input=session).stdout == call(sys.executable, "train.py", cwd=tmp_path, input=session).stdout
    (tmp_path / "train.py").write_text(LEAK + "if not kept:\n    print()\n")
    call(
        *GRAPHLENS,
        "run",
        "--out",
        "run",
        "-m",
        "coverage",
        "run",
        "--branch",
        "--include",
        "train.py",
        "train.py",
        cwd=tmp_path,
    )
    observed = call(sys.executable, "-m", "coverage", "report", "-m", cwd=tmp_path).stdout
    call(sys.executable, "-m", "coverage", "run", "--branch", "--include", "train.py", "train.py", cwd=tmp_path)
    assert observed == call(sys.executable, "-m", "coverage", "report", "-m", cwd=tmp_path).stdout != ""
    assert loud_in(stored_report(tmp_path)) == [("retained-graph", 7)]


def test_peak_memory_is_the_same(launch, tmp_path):
    source = script("""
        import resource
        model = nn.Sequential(*(layer for _ in range(4) for layer in (nn.Linear(64, 64), nn.GELU())))
        for _ in range(4):
            model(torch.ones(200_000, 64)).square().mean().backward()
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    """)
    observed, plain = launch(source).stdout, call(sys.executable, "train.py", cwd=tmp_path).stdout
    assert int(observed) == pytest.approx(int(plain), rel=0.03)  # one activation more would be 7%


def test_compiled_region_is_one_node_and_eager_looks_inside(launch, tmp_path):
    source = script("""
        model = torch.compile(nn.Sequential(nn.Linear(4, 8), nn.Tanh()), backend="aot_eager", fullgraph=True)
        model(torch.ones(10, 4)).sum().backward()
    """)
    assert "cannot see inside a compiled region" in launch(source).stderr
    (compiled,) = stored_report(tmp_path)["steps"]
    assert "compiled region" not in launch(source, "--eager").stderr
    (eager,) = stored_report(tmp_path)["steps"]
    assert (compiled["nodes"], eager["nodes"], compiled["saved_bytes"]) == (4, 6, eager["saved_bytes"])


def test_diff_runs_two_scripts_and_keeps_stdout_for_itself(tmp_path):
    for name, mended in (("old.py", False), ("new.py", True)):
        (tmp_path / name).write_text(rule_named("retained-graph").page.example(mended=mended) + "print('chatter')")
    done = call(*GRAPHLENS, "diff", "old.py", "new.py", cwd=tmp_path)
    assert done.stdout.startswith("Fixed: [retained-graph]") and done.stderr.count("chatter") == 2


def test_on_a_terminal_an_error_is_announced_while_the_script_runs(tmp_path):
    ours, theirs = pty.openpty()
    source = rule_named("detached-branch").page.example(mended=False) + "input()"
    running = start(tmp_path, source, stdin=subprocess.PIPE, stderr=theirs, env={**os.environ, "TERM": "xterm"})
    os.close(theirs)
    shown = b""
    while b"graphlens: error[detached-branch] train.py:12" not in shown:
        shown += os.read(ours, 4096)
    assert running.poll() is None
    assert b"\n" not in shown  # each line is inserted above the cursor, which stays where it was
    running.terminate()
    running.communicate()


def test_secrets_in_arguments_are_not_stored():
    given = ["a.py", "--api-key", "k", "--hf_token=t", "db.password=p", "https://me:p@host/x", "--max-tokens", "5"]
    assert masked(given) == [
        "a.py",
        "--api-key",
        "***",
        "--hf_token=***",
        "db.password=***",
        "https://***@host/x",
        "--max-tokens",
        "5",
    ]


def test_the_script_starts_before_the_report_is_loaded(tmp_path):
    code = """
import subprocess, sys
from graphlens.cli import main
def start(*_, **__):
    sys.exit(str([name for name in ("rich", "graphviz", "graphlens.analysis", "graphlens.rules") if name in sys.modules]))
subprocess.Popen = start
main()
"""
    assert call(sys.executable, "-c", code, "run", "--", "true", cwd=tmp_path).stderr == "[]\n"


def test_help_and_reports_need_no_torch(tmp_path):
    code = "import sys, graphlens, graphlens.cli.outcome, graphlens.render.html; print('torch' in sys.modules)"
    assert call(sys.executable, "-c", code, cwd=tmp_path).stdout == "False\n"
    assert call(*GRAPHLENS, "--version", cwd=tmp_path).stdout.startswith("graphlens 0.")


@pytest.mark.parametrize("command", ["run", "report", "graph", "memory", "why", "diff", "explain"])
def test_each_commands_help_has_an_example(cli, command):
    assert f"graphlens {command} " in cli(command, "--help").out.partition("Example")[2]
