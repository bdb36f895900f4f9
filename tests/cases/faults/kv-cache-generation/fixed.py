import torch
import torch.nn as nn

torch.manual_seed(3)


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.qkv, self.out = nn.Embedding(20, 16), nn.Linear(16, 48), nn.Linear(16, 20)
        self.k = self.v = torch.zeros(0, 16)

    def forward(self, token):
        q, k, v = self.qkv(self.embed(token)).chunk(3, -1)
        self.k = torch.cat([self.k, k])
        self.v = torch.cat([self.v, v])
        return self.out((q @ self.k.T / 4).softmax(-1) @ self.v)


model, token, text = Decoder().eval(), torch.tensor([0]), []
for _ in range(150):
    with torch.no_grad():
        logits = model(token)
    token = torch.multinomial(logits.softmax(-1), 1)[0]
    text.append(token.item())
print(text[:10])
