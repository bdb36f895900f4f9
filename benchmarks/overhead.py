"""Prints what graphlens, anomaly mode and torchviz each cost a training loop. Linux only.

Each tool runs beside a plain run, on the same core at the same time, so that both feel the same machine.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

SCRIPT = str(Path(__file__).resolve().with_name("workloads.py"))
NAMES = (
    "language_model",
    "image_classifier",
    "narrow_llama",
    "small_regressor",
    "varying_length",
    "routed_experts",
    "recursive_tree",
)
ROUNDS = 3


def slowdown(name: str, command: list[str]) -> float:
    # A heap that never shrinks makes page faults the same from run to run.
    environment = os.environ | {"MALLOC_TRIM_THRESHOLD_": "4000000000", "MALLOC_MMAP_THRESHOLD_": "33554432"}
    with tempfile.TemporaryDirectory() as folder:
        plain, observed = (
            subprocess.Popen(
                [sys.executable, *each], cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
            )
            for each in ([SCRIPT, name], command)
        )
        return float(observed.communicate()[0]) / float(plain.communicate()[0])


def main() -> None:
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    print("| workload | graphlens | anomaly mode | torchviz |\n| --- | --- | --- | --- |")
    for name in sys.argv[1:] or NAMES:
        ours = statistics.median(slowdown(name, ["-m", "graphlens", "run", SCRIPT, name]) for _ in range(ROUNDS))
        anomaly, torchviz = (slowdown(name, [SCRIPT, name, tool]) for tool in ("anomaly", "torchviz"))
        print(f"| {name} | {ours:.2f}x | {anomaly:.2f}x | {torchviz:.2f}x |", flush=True)


if __name__ == "__main__":
    main()
