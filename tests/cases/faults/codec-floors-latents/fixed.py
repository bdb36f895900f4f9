import torch

torch.manual_seed(98)


def quantize(z, levels=8):
    scaled = z * levels
    return (scaled + (torch.floor(scaled) - scaled).detach()) / levels


analysis = (0.4 * torch.randn(6, 3)).requires_grad_()
synthesis = (0.4 * torch.randn(3, 6)).requires_grad_()
opt = torch.optim.Adam([analysis, synthesis], lr=0.02)
for _ in range(12):
    signal = torch.randn(16, 6)
    restored = quantize(signal @ analysis) @ synthesis
    opt.zero_grad()
    (restored - signal).square().mean().backward()
    opt.step()
print(f"analysis gradient {analysis.grad.norm():.4f}")
