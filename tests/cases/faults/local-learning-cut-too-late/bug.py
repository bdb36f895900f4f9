import torch

torch.manual_seed(5)


class Greedy:
    def __init__(self):
        self.first = torch.randn(5, 4, requires_grad=True)
        self.second = torch.randn(4, 4, requires_grad=True)

    def loss(self, x, y):
        hidden = x @ self.first
        local = (hidden - y).square().mean()
        top = (hidden + 1).tanh() @ self.second
        hidden.detach_()  # expect: late-detach
        return local + (top - y).square().mean()


model = Greedy()
opt = torch.optim.SGD([model.first, model.second], lr=0.05)
for _ in range(10):
    x = torch.randn(16, 5)
    opt.zero_grad()
    model.loss(x, x[:, :4]).backward()
    opt.step()
print(f"{model.first.detach().norm():.4f}")
