import torch

torch.manual_seed(13)


class ClockFit:
    def __init__(self, dtype):
        self.origin = torch.tensor(1.7e9, dtype=dtype, requires_grad=True)
        self.opt = torch.optim.Adam([self.origin], lr=1.0)

    def observe(self, stamps):
        self.opt.zero_grad()
        (stamps - self.origin.double()).abs().mean().backward()
        self.opt.step()  # expect: stalled-update


fit = ClockFit(torch.float32)
for _ in range(25):
    fit.observe(1.7e9 + 500 + 10 * torch.randn(8, dtype=torch.float64))
print(f"shift {fit.origin.item() - 1.7e9:.2f}")
