import torch

torch.manual_seed(68)


def rms_norm(x, gain):
    return x * x.square().mean(-1, keepdim=True).rsqrt() * gain


gain = torch.ones(8, dtype=torch.bfloat16, requires_grad=True)
opt = torch.optim.AdamW([gain], lr=1e-4)
for _ in range(25):
    x = torch.randn(16, 8).bfloat16()
    loss = (rms_norm(x, gain).float() - 2 * x.float()).square().mean()
    opt.zero_grad()
    loss.backward()
    opt.step()  # expect: stalled-update
print(f"{gain.detach().float().mean():.5f}")
