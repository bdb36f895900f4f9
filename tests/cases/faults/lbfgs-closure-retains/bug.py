import torch

torch.manual_seed(45)


def gram(x):
    return x @ x.T / x.shape[1]


filters, style = torch.randn(6, 4), torch.randn(4, 30)
wanted = gram((filters @ style).tanh())
canvas = torch.randn(4, 30, requires_grad=True)
opt = torch.optim.LBFGS([canvas], max_iter=4)


def closure():
    opt.zero_grad()
    loss = (gram((filters @ canvas).tanh()) - wanted).square().sum()
    loss.backward(retain_graph=True)  # expect: needless-retain-graph
    return loss


for _ in range(5):
    value = opt.step(closure).item()
print(f"{value:.4f}")
