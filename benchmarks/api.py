"""Times the Python API on small and large graphs, in milliseconds."""

import tempfile
import time
from collections.abc import Callable

import torch
import transformers
from torch import Tensor, nn

import graphlens


def perceptron() -> Callable[[], Tensor]:
    model = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 1))
    return lambda: model(torch.randn(8, 16)).square().mean()


def gpt2() -> Callable[[], Tensor]:
    model, text = transformers.GPT2LMHeadModel(transformers.GPT2Config()), torch.randint(50257, (1, 32))
    return lambda: model(text, labels=text).loss


def rnn() -> Callable[[], Tensor]:
    cell = nn.LSTMCell(4, 16)

    def loss() -> Tensor:
        state = None
        for frame in torch.randn(1000, 8, 4):
            state = cell(frame, state)
        return state[0].sum()

    return loss


def timed(action: Callable[[], object]) -> tuple[float, object]:
    started = time.perf_counter()
    result = action()
    return 1000 * (time.perf_counter() - started), result


def measure(compute_loss: Callable[[], Tensor]) -> dict[str, float]:
    def train() -> None:
        for _ in range(3):
            compute_loss().backward()

    def watch() -> graphlens.Watch:
        with graphlens.watch() as run:
            train()
        return run

    times, loss = {}, compute_loss()
    times["inspect"], inspection = timed(lambda: graphlens.inspect(loss))
    times["its text"], _ = timed(inspection.__str__)
    times["its picture"], _ = timed(inspection._repr_svg_)
    times["3 steps"], _ = timed(train)
    times["under watch"], run = timed(watch)
    times["findings"], _ = timed(lambda: run.findings)
    times["text and picture"], _ = timed(run._repr_html_)
    with tempfile.TemporaryDirectory() as folder:
        times["save"], _ = timed(lambda: run.save(folder))
    return {"nodes": inspection.nodes, **times}


def main() -> None:
    torch.set_num_threads(1)
    first = measure(perceptron())
    print(f"The first inspect, which imports graphlens, takes {first['inspect']:.0f} ms.\n")
    print(f"| model | {' | '.join(first)} |\n{'| --- ' * (len(first) + 1)}|")
    for build in (perceptron, gpt2, rnn):
        compute_loss = build()
        rounds = [measure(compute_loss) for _ in range(3)]
        cells = (f"{min(each[column] for each in rounds):,.0f}" for column in first)
        print(f"| {build.__name__} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
