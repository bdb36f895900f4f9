import torch

torch.manual_seed(75)


def calibrate(unit):
    modulus = torch.tensor(1.5e11 / unit, requires_grad=True)
    opt = torch.optim.Adam([modulus], lr=0.05)
    for _ in range(25):
        strain = 1e-3 * torch.rand(10)
        stress = 2.1e11 * strain
        misfit = ((modulus * unit * strain - stress) / 1e5).square().mean()
        opt.zero_grad()
        misfit.backward()
        opt.step()
    return modulus.item() * unit


print(f"{calibrate(unit=1e10):.5e}")
