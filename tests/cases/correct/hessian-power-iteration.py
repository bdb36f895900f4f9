import torch
import torch.nn.functional as F

torch.manual_seed(40)
x, y = torch.randn(30, 4), torch.rand(30)
w = torch.randn(4, requires_grad=True)


def sharpness(rounds=8):
    loss = F.binary_cross_entropy_with_logits(x @ w, y)
    (g,) = torch.autograd.grad(loss, w, create_graph=True)
    v = F.normalize(torch.ones(4), dim=0)
    for k in range(rounds):
        (hv,) = torch.autograd.grad(g, w, v, retain_graph=k + 1 < rounds)
        v = F.normalize(hv, dim=0)
    return g.detach(), hv.norm()


for _ in range(4):
    g, top = sharpness()
    with torch.no_grad():
        w -= 0.5 * g / top
print(f"{top:.4f}")
