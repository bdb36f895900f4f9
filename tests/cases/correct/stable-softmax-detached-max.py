import torch

torch.manual_seed(17)


def log_partition(scores):
    top = scores.max(dim=1, keepdim=True).values.detach()
    return (scores - top).exp().sum(1).log() + top.squeeze(1)


w = (0.1 * torch.randn(5, 4)).requires_grad_()
for _ in range(12):
    x = torch.randn(20, 5)
    scores = x @ w
    loss = (log_partition(scores) - scores[torch.arange(20), x[:, :4].argmax(1)]).mean()
    loss.backward()
    w.data -= 0.3 * w.grad.data
    w.grad.data.zero_()
print(f"{loss.item():.4f}")
