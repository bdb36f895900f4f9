import torch

torch.manual_seed(3)
data, held_out = torch.randn(32, 4), torch.randn(32, 4)
log_decay = torch.zeros(4, requires_grad=True)
opt = torch.optim.Adam([log_decay], 0.1)
for _ in range(3):
    w = torch.zeros(4, requires_grad=True)
    for _ in range(120):
        inner = (data @ w - data[:, 0]).square().mean() + (log_decay.exp() * w.square()).sum()
        w = w - 0.05 * torch.autograd.grad(inner, w, create_graph=True)[0]
    opt.zero_grad()
    (held_out @ w - held_out[:, 0]).square().mean().backward()
    opt.step()
