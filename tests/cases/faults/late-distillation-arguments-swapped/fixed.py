import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(307)


def labelled(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :3].argmax(1)


def distil(student_logits, teacher_logits):
    soft = teacher_logits.detach().softmax(1)
    return F.kl_div(student_logits.log_softmax(1), soft, reduction="batchmean")


student, teacher = nn.Linear(4, 3), nn.Linear(4, 3).requires_grad_(False)
opt = torch.optim.SGD(student.parameters(), lr=0.02)
for step in range(1400):
    x, y = labelled()
    logits = student(x)
    loss = F.cross_entropy(logits, y)
    if step >= 1100:
        loss = loss + 0.5 * distil(logits, teacher(x))
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
