import torch

torch.manual_seed(41)


def run(sequence):
    w = (0.3 * torch.randn(4, 4)).requires_grad_()
    opt = torch.optim.SGD([w], lr=0.1)
    state, curve = torch.zeros(2, 4), []
    for window in sequence.split(3):
        for frame in window:
            state = torch.tanh(state @ w + frame)
        loss = (state - 0.2).square().mean()
        opt.zero_grad()
        loss.backward()
        opt.step()
        state.detach_()
        curve.append(loss.detach_())
    return torch.stack(curve)


print(f"{run(torch.randn(30, 2, 4)).mean():.4f}")
