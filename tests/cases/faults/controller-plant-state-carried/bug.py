import torch

torch.manual_seed(93)


class Plant:
    def __init__(self):
        self.x = torch.tensor([1.0, -0.5])

    def advance(self, push):
        self.x = self.x + 0.1 * (push - self.x.sin())  # expect: leaked-history
        return self.x


gain = torch.zeros(2, 2, requires_grad=True)
opt = torch.optim.Adam([gain], lr=0.05)
plant = Plant()
for _ in range(10):
    cost = plant.advance(gain @ plant.x).square().sum()  # expect: leaked-history
    opt.zero_grad()
    cost.backward()
    opt.step()
print(f"{cost.item():.4f}")
