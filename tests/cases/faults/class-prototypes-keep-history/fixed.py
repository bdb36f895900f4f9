import torch

torch.manual_seed(16)


def train(batches):
    shift = torch.zeros(4, requires_grad=True)
    opt = torch.optim.SGD([shift], lr=0.05)
    memory = {"prototype": torch.ones(4)}
    for x in batches:
        features = x + shift
        loss = (features - memory["prototype"]).square().mean() + features.square().mean()
        opt.zero_grad()
        loss.backward()
        opt.step()
        memory["prototype"] = torch.lerp(memory["prototype"], features.detach().mean(0), 0.2)
    return shift.detach()


print(f"{train(torch.randn(15, 8, 4) + 2).sum():.4f}")
