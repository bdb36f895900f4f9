import numpy as np
import torch

torch.manual_seed(65)


class Solve(torch.autograd.Function):
    @staticmethod
    def forward(ctx, rhs, matrix):
        ctx.matrix = matrix
        return torch.from_numpy(np.linalg.solve(matrix, rhs.detach().numpy()))

    @staticmethod
    def backward(ctx, upstream):
        return torch.from_numpy(np.linalg.solve(ctx.matrix.T, upstream.numpy())), None


stiffness = 3 * np.eye(5) - np.eye(5, k=1) - np.eye(5, k=-1)
load = torch.zeros(5, dtype=torch.float64, requires_grad=True)
opt = torch.optim.Adam([load], lr=0.1)
for _ in range(12):
    loss = (Solve.apply(load, stiffness) - 1).square().mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
