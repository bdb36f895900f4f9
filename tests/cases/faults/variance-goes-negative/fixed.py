import torch
import torch.nn.functional as F

torch.manual_seed(45)


class NoiseModel:
    def __init__(self):
        self.raw = torch.tensor(0.5, requires_grad=True)

    def nll(self, residual):
        variance = F.softplus(self.raw)
        spread = variance.sqrt()
        return (residual / spread).square().mean() / 2 + spread.log()


model = NoiseModel()
opt = torch.optim.SGD([model.raw], lr=0.1)
for _ in range(10):
    loss = model.nll(0.05 * torch.randn(32))
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
