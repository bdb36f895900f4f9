"""Inside other libraries' training loops, faults are blamed on the user's line."""

import pytest
from helpers import GRAPHLENS, call, loud_in, marked_lines, script, stored_report
from test_distributed import LOOPBACK, free_port

pytestmark = pytest.mark.slow

NET = """
class Net({base}):
    def __init__(self):
        super().__init__()
        self.body, self.head = nn.Linear(4, 4), nn.Linear(4, 1)
    def forward(self, x):
        h = self.body(x)
        return {{"loss": self.head({hidden}).square().mean()}}  # <-
"""
LIGHTNING = """
    def training_step(self, batch):
        return self(batch)["loss"]
    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())
if __name__ == "__main__":
    trainer = lightning.Trainer(accelerator="cpu", max_epochs=2, logger=False, enable_checkpointing=False, {options})
    trainer.fit(Net(), torch.utils.data.DataLoader(torch.randn(32, 4), 4))
"""
TRAINER = """
options = transformers.TrainingArguments("out", max_steps=8, report_to="none", use_cpu=True, save_strategy="no")
transformers.Trainer(Net(), options, train_dataset=[{"x": row} for row in torch.randn(32, 4)]).train()
"""
ACCELERATE = """
accelerator, model = accelerate.Accelerator(cpu=True), Net()
model, opt = accelerator.prepare(model, torch.optim.SGD(model.parameters(), lr=0.1))
for _ in range(5):
    opt.zero_grad()
    accelerator.backward(model(torch.randn(4, 4))["loss"])
    opt.step()
"""
PROGRAMS = {
    "lightning": ("lightning", "lightning.LightningModule", LIGHTNING.format(options=""), 1),
    "lightning ddp": (
        "lightning",
        "lightning.LightningModule",
        LIGHTNING.format(options="devices=2, strategy='ddp'"),
        2,
    ),
    "transformers": ("transformers", "nn.Module", TRAINER, 1),
    "accelerate": ("accelerate", "nn.Module", ACCELERATE, 2),
}


@pytest.mark.parametrize("hidden", ["h", "h.detach()"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_framework(tmp_path, name, hidden):
    package, base, rest, ranks = PROGRAMS[name]
    source = script(f"import {package}" + NET.format(base=base, hidden=hidden) + rest)
    (tmp_path / "train.py").write_text(source)
    port = free_port()
    launcher = ["--", "accelerate", "launch", "--multi_gpu", "--num_processes", "2", "--main_process_port", port]
    environment = LOOPBACK | {"HF_HUB_OFFLINE": "1", "MASTER_ADDR": "127.0.0.1"}
    call(
        *GRAPHLENS, "run", "--out", "run", *launcher * (name == "accelerate"), "train.py", cwd=tmp_path, env=environment
    )
    report = stored_report(tmp_path)
    assert len({step["rank"] for step in report["steps"]}) == ranks
    assert loud_in(report) == [("detached-branch", *marked_lines(source))] * (hidden != "h")
