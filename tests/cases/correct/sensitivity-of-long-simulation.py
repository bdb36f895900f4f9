import torch

torch.manual_seed(3)
drag = torch.tensor(0.1, requires_grad=True)
position, velocity, trace = torch.ones(16), torch.zeros(16), []
for _ in range(3000):
    velocity = velocity - 0.01 * (position.sin() + drag * velocity)
    position = position + 0.01 * velocity
    trace.append(position)
print(torch.autograd.grad(torch.stack(trace).square().mean(), drag))
