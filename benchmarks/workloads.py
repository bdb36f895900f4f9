"""`python workloads.py NAME [anomaly|torchviz]` trains one model, and prints the loop's CPU seconds."""

import random
import sys
import time
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

Workload = tuple[nn.Module, Callable[[], Tensor], int]
"""A model, a function that computes its loss, and a number of steps."""


def language_model() -> Workload:
    block = nn.TransformerEncoderLayer(192, 6, 768, batch_first=True, norm_first=True)
    body = nn.TransformerEncoder(block, 4, enable_nested_tensor=False)
    model, text = nn.Sequential(nn.Embedding(1000, 192), body, nn.Linear(192, 1000)), torch.randint(1000, (8, 97))
    return model, lambda: functional.cross_entropy(model(text[:, :-1]).mT, text[:, 1:]), 60


def image_classifier() -> Workload:
    def stage(inputs: int, outputs: int) -> nn.Module:
        return nn.Sequential(nn.Conv2d(inputs, outputs, 3), nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2))

    model = nn.Sequential(stage(3, 48), stage(48, 96), stage(96, 192), nn.Flatten(), nn.Linear(192 * 16, 10))
    images, labels = torch.randn(16, 3, 48, 48), torch.randint(10, (16,))
    return model, lambda: functional.cross_entropy(model(images), labels), 100


def narrow_llama() -> Workload:
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = {"hidden_size": 192, "intermediate_size": 512, "num_hidden_layers": 6, "num_attention_heads": 6}
    model = LlamaForCausalLM(LlamaConfig(vocab_size=2000, **sizes))

    def loss() -> Tensor:
        text = torch.randint(2000, (4, int(torch.randint(40, 64, ()))))
        return model(text, labels=text).loss

    return model, loss, 100


def small_regressor() -> Workload:
    model = nn.Sequential(nn.Linear(20, 128), nn.SiLU(), nn.Linear(128, 128), nn.SiLU(), nn.Linear(128, 1))
    rows = torch.randn(64, 20)
    return model, lambda: functional.smooth_l1_loss(model(rows), rows[:, :1]), 4000


def varying_length() -> Workload:
    cell = nn.LSTMCell(32, 64)

    def loss() -> Tensor:
        state = None
        for token in torch.randn(int(torch.randint(20, 120, ())), 16, 32):
            state = cell(token, state)
        return state[0].abs().mean()

    return cell, loss, 400


def routed_experts() -> Workload:
    layers = nn.ModuleList(nn.ModuleList(nn.Linear(64, 64) for _ in range(9)) for _ in range(4))

    def loss() -> Tensor:
        tokens = torch.randn(12, 64)
        for router, *experts in layers:
            weight, choice = router(tokens)[:, :8].softmax(1).max(1)
            mixed = torch.zeros_like(tokens)
            for number in choice.unique().tolist():
                rows = (choice == number).nonzero()[:, 0]
                mixed = mixed.index_add(0, rows, experts[number](tokens[rows]) * weight[rows, None])
            tokens = tokens + mixed
        return tokens.square().mean()

    return layers, loss, 600


def recursive_tree() -> Workload:
    words, join = nn.Embedding(200, 48), nn.Linear(96, 48)
    choices = random.Random(1)

    def encode(tokens: Tensor) -> Tensor:
        if len(tokens) == 1:
            return words(tokens[0])
        split = choices.randrange(1, len(tokens))
        return join(torch.cat([encode(tokens[:split]), encode(tokens[split:])])).tanh()

    def loss() -> Tensor:
        return encode(torch.randint(200, (choices.randrange(6, 32),))).square().mean()

    return nn.ModuleList([words, join]), loss, 1500


WORKLOADS = {
    each.__name__: each
    for each in (
        language_model,
        image_classifier,
        narrow_llama,
        small_regressor,
        varying_length,
        routed_experts,
        recursive_tree,
    )
}


def main(name: str, tool: str = "") -> None:
    torch.manual_seed(1)
    torch.set_num_threads(1)
    model, compute_loss, steps = WORKLOADS[name]()
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-4)
    torch.autograd.set_detect_anomaly(tool == "anomaly")
    if tool == "torchviz":
        from torchviz import make_dot
    # On a virtual machine, a page's first use can cost the later of two processes ten times what it costs the earlier.
    heap = [bytearray(2**24) for _ in range(24)]
    del heap
    started = time.process_time()
    for _ in range(steps):
        loss = compute_loss()
        if tool == "torchviz":
            make_dot(loss)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    print(time.process_time() - started)


if __name__ == "__main__":
    main(*sys.argv[1:])
