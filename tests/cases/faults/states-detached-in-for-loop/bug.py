import torch
from torch import nn

torch.manual_seed(64)


class Streamer:
    def __init__(self):
        self.cell = nn.LSTMCell(2, 5)
        self.state = (torch.zeros(4, 5), torch.zeros(4, 5))

    def truncate(self):
        for part in self.state:
            part.detach()  # expect: discarded-detach

    def feed(self, chunk):
        self.truncate()
        for frame in chunk:
            self.state = self.cell(frame, self.state)
        return self.state[0]


stream = Streamer()
opt = torch.optim.SGD(stream.cell.parameters(), lr=0.1)
for chunk in torch.randn(6, 3, 4, 2):
    opt.zero_grad()
    (stream.feed(chunk) - 0.5).square().mean().backward()
    opt.step()
print(f"{stream.state[0].detach().mean():.4f}")
