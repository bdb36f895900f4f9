import torch
import torch.nn.functional as F

torch.manual_seed(47)


class Logistic:
    def __init__(self, width):
        self.w = torch.zeros(width, requires_grad=True)

    def partial_fit(self, x, y):
        loss = F.binary_cross_entropy_with_logits(x @ self.w, y)
        loss.backward()
        with torch.no_grad():
            self.w -= 0.1 * self.w.grad
        self.w.grad.zero_()
        return loss.item()


model = Logistic(4)
for _ in range(12):
    x = torch.randn(20, 4)
    loss = model.partial_fit(x, (x[:, 0] > 0).float())
print(f"{loss:.4f}")
