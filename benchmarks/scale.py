"""Times the commands on small and on very large runs: `python scale.py [SECTION...]`."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PRELUDE = "import resource, sys, time, torch\nfrom torch import nn\ntorch.set_num_threads(1)\nN = int(sys.argv[1])\n"
MEASURED = "started = time.process_time()\n{}\nprint(time.process_time() - started, resource.getrusage(0).ru_maxrss)\n"
TRAIN = """
optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
for _ in range({steps}):
    optimizer.zero_grad()
    ({loss}).backward()
    optimizer.step()
"""
SCRIPTS = {
    "steady": "model = nn.Linear(8, 8)" + TRAIN.format(steps="N", loss="model(torch.ones(4, 8)).square().mean()"),
    "history": """
cell, state = nn.Linear(4, 4), torch.zeros(1, 4)
for _ in range(N):
    state = cell(state).tanh()
    torch.autograd.grad(state.sum(), state)
""",
    "chain": """
x = w = torch.ones(4, requires_grad=True)
for _ in range(N // 2):
    x = (x * w).tanh()
x.sum().backward()
""",
    "gpt2": "import transformers\nmodel = transformers.GPT2LMHeadModel(transformers.GPT2Config())\n"
    + "ids = torch.randint(50257, (1, 32))"
    + TRAIN.format(steps="N", loss="model(ids, labels=ids).loss"),
    "resnet50": "import transformers\nmodel = transformers.ResNetModel(transformers.ResNetConfig())"
    + TRAIN.format(steps="N", loss="model(torch.randn(2, 3, 64, 64)).pooler_output.mean()"),
    "rnn": """
model = nn.LSTMCell(4, 16)
def unrolled(state=None):
    for frame in torch.randn(1000, 8, 4):
        state = model(frame, state)
    return state[0].sum()"""
    + TRAIN.format(steps="N", loss="unrolled()"),
}


def timed(*arguments: str) -> tuple[float, str]:
    started = time.perf_counter()
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True)
    return time.perf_counter() - started, done.stdout


def graphlens(*arguments: str) -> tuple[float, str]:
    return timed("-m", "graphlens", *arguments)


def record(name: str, size: int) -> tuple[str, str]:
    """Returns the run's folder, and what the script has measured of itself."""
    Path(f"{name}.py").write_text(PRELUDE + MEASURED.format(SCRIPTS[name]))
    return f"{name}-{size}", graphlens("run", "--out", f"{name}-{size}", f"{name}.py", str(size))[1]


def growth() -> None:
    print("| run | plain | graphlens | memory added | trace | report |\n| --- | --- | --- | --- | --- | --- |")
    for name, largest in (("steady", 100_000), ("history", 30_000), ("chain", 1_000_000)):
        for size in (largest // 10, largest):
            folder, output = record(name, size)
            seconds, memory = map(float, output.split())
            plain_seconds, plain_memory = map(float, timed(f"{name}.py", str(size))[1].split())
            trace = sum(path.stat().st_size for path in Path(folder).glob("*.jsonl"))
            reporting = graphlens("report", folder)[0]
            costs = f"{(memory - plain_memory) / 1000:.0f} MB | {trace / 1e6:.1f} MB | {reporting:.2f} s"
            print(f"| {name}, {size:,} | {plain_seconds:.1f} s | {seconds:.1f} s | {costs} |", flush=True)


def commands() -> None:
    print("| run | graph | nodes drawn | report | html | memory | diff |\n" + "| --- " * 7 + "|")
    for name, size in (("gpt2", 3), ("resnet50", 3), ("rnn", 3), ("chain", 100_000)):
        folder, _ = record(name, size)
        drawing = graphlens("graph", folder, "-o", "graph.svg")[0]
        drawn = Path("graph.svg").read_text().count('class="node"')
        others = (["report"], ["report", "--format", "html"], ["memory"], ["diff", folder])
        times = " | ".join(f"{graphlens(*each, folder)[0]:.2f} s" for each in others)
        print(f"| {name} | {drawing:.2f} s | {drawn} | {times} |", flush=True)


def start_up() -> None:
    record("steady", 20)
    plain = min(timed("steady.py", "20")[0] for _ in range(5))
    observed = min(graphlens("run", "steady.py", "20")[0] for _ in range(5))
    print(f"run adds {observed - plain:.2f} s; --help takes {min(graphlens('--help')[0] for _ in range(5)):.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for section in (start_up, commands, growth):
            if section.__name__ in sys.argv[1:] or len(sys.argv) == 1:
                section()
                print()
