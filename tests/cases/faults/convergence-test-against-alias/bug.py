import torch

torch.manual_seed(12)


def minimise(function, start):
    x = start.clone().requires_grad_()
    opt = torch.optim.SGD([x], lr=0.1)
    moves = []
    for _ in range(10):
        previous = x.detach()  # expect: aliased-snapshot
        opt.zero_grad()
        function(x).backward()
        opt.step()
        moves.append((x.detach() - previous).norm().item())
    return sum(move < 1e-6 for move in moves)


print("steps that looked converged:", minimise(lambda v: (v - 2).square().sum(), torch.randn(4)))
