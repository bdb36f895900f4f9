import torch

torch.manual_seed(88)


def fit(points):
    centre = torch.zeros(3, requires_grad=True)
    opt = torch.optim.SGD([centre], lr=0.01)
    for _ in range(12):
        objective = 0
        for group in points.split(8):
            objective = objective + (group - centre).square().mean()
        opt.zero_grad()
        objective.backward()
        opt.step()
    return centre.detach()


print(f"{fit(torch.randn(24, 3) + 1).sum():.4f}")
