import torch

torch.manual_seed(4)


def denoise(noisy, steps=12):
    image = (0.5 * noisy).requires_grad_()
    opt = torch.optim.Adam([image], lr=0.05)
    for _ in range(steps):
        terms = {"fit": (image - noisy).square().mean()}
        rough = image.diff(dim=0).square().mean() + image.diff(dim=1).square().mean()
        terms["smooth"] = rough.clone().detach().requires_grad_(True)  # expect: dead-loss-term
        weights = {"fit": 1.0, "smooth": 2.0}
        opt.zero_grad()
        sum(weights[k] * v for k, v in terms.items()).backward()
        opt.step()
    return image.detach()


print(f"std {denoise(torch.randn(8, 8)).std():.4f}")
