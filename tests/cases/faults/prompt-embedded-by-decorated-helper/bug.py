import torch
import torch.nn.functional as F

torch.manual_seed(96)
table = torch.randn(20, 6)
prompt = (0.1 * torch.randn(2, 6)).requires_grad_()
readout = (0.1 * torch.randn(6, 3)).requires_grad_()


@torch.no_grad()  # expect: detached-branch
def embed(tokens):
    prefix = prompt.expand(len(tokens), -1, -1)  # expect: detached-branch
    return torch.cat([prefix, table[tokens]], dim=1)  # expect: detached-branch


opt = torch.optim.AdamW([{"params": [prompt], "lr": 0.1}, {"params": [readout]}], lr=0.01)
for _ in range(10):
    tokens = torch.randint(20, (8, 4))
    logits = embed(tokens).mean(1).tanh() @ readout
    F.cross_entropy(logits, tokens[:, 0] % 3).backward()
    opt.step()
    opt.zero_grad()
print(f"prompt norm {prompt.detach().norm():.4f}")
