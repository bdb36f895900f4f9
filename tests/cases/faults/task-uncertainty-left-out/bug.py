import torch
from torch import nn

torch.manual_seed(79)


class Balanced(nn.Module):
    def __init__(self):
        super().__init__()
        self.log_var = nn.Parameter(torch.zeros(2))  # expect: untrained-parameter

    def forward(self, errors):
        return (errors * (-self.log_var).exp() + self.log_var).sum()


net, criterion = nn.Linear(4, 2), Balanced()
opt = torch.optim.SGD(net.parameters(), lr=0.02)  # expect: untrained-parameter
for _ in range(12):
    x = torch.randn(16, 4)
    errors = (net(x) - x[:, :2] * torch.tensor([1.0, 4.0])).square().mean(0)
    opt.zero_grad()
    criterion(errors).backward()
    opt.step()
print(f"{criterion.log_var.detach().norm():.4f}")
