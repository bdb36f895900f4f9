import torch

torch.manual_seed(43)


def residuals(theta, t, y):
    return theta[0] * torch.exp(-theta[1] * t) - y


t = torch.linspace(0, 2, 8)
y = 2 * torch.exp(-0.7 * t)
theta = torch.tensor([1.0, 0.3], requires_grad=True)
for _ in range(4):
    r = residuals(theta, t, y)
    rows = [torch.autograd.grad(r[i], theta, retain_graph=i < 7)[0] for i in range(8)]
    with torch.no_grad():
        jac = torch.stack(rows)
        theta -= torch.linalg.solve(jac.T @ jac + 0.01 * torch.eye(2), jac.T @ r)
print([round(v, 3) for v in theta.tolist()])
