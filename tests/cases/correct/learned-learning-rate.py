import torch

torch.manual_seed(48)
log_lr = torch.tensor(-3.0, requires_grad=True)
outer = torch.optim.Adam([log_lr], lr=0.1)
for _ in range(8):
    truth = torch.randn(3)
    x, held = torch.randn(2, 12, 3)
    w = torch.zeros(3, requires_grad=True)
    for _ in range(3):
        (g,) = torch.autograd.grad((x @ (w - truth)).square().mean(), w, create_graph=True)
        w = w - log_lr.exp() * g
    outer.zero_grad()
    (held @ (w - truth)).square().mean().backward(inputs=[log_lr])
    outer.step()
print(f"{log_lr.item():.4f}")
