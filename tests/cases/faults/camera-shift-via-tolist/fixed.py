import torch

torch.manual_seed(7)


class Alignment:
    def __init__(self):
        self.shift = torch.zeros(2, requires_grad=True)
        self.zoom = torch.ones((), requires_grad=True)

    def __call__(self, points):
        dx, dy = self.shift.unbind()
        return torch.stack([points[:, 0] + dx, points[:, 1] + dy], 1) * self.zoom


align = Alignment()
opt = torch.optim.Adam(vars(align).values(), lr=0.05)
source = torch.randn(20, 2)
for _ in range(12):
    opt.zero_grad()
    (align(source) - 1.5 * (source + 0.4)).square().mean().backward()
    opt.step()
print([round(v, 3) for v in align.shift.tolist()])
