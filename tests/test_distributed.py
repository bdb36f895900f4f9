"""Several processes, with gloo on loopback."""

import json
import shutil
import socket
import sys

import pytest
import torch
from helpers import GRAPHLENS, call, loud_in, marked_lines, script, stored_report

WORKER = """
import os
import torch.distributed as dist
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.head = nn.Linear(4, 4), nn.Linear(4, 1)
    def forward(self, x):
        h = self.body(x).tanh()
        return self.head({hidden})  # <-
def main(rank=None, port=None):
    options = {{}} if port is None else dict(init_method=f"tcp://127.0.0.1:{{port}}", rank=rank, world_size=2)
    dist.init_process_group("gloo", **options)
    model = Net()
    {wrap}
    opt = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range({steps}):
        opt.zero_grad()
        model(torch.randn(4 + dist.get_rank(), 4)).square().mean().backward()
        opt.step()
    dist.barrier()
    dist.destroy_process_group()
if __name__ == "__main__":
    {start}
"""
DDP = "model = nn.parallel.DistributedDataParallel(model)"
FSDP = "from torch.distributed.fsdp import fully_shard as shard; mesh = dist.init_device_mesh('cpu', (2,)); shard(model.body, mesh=mesh); shard(model, mesh=mesh)"
LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def worker(hidden="h", wrap=DDP, steps=6, start="main()"):
    return script(WORKER.format(hidden=hidden, wrap=wrap, steps=steps, start=start))


def torchrun(tmp_path, source, *options):
    (tmp_path / "train.py").write_text(source)
    launcher = [
        "torchrun",
        "--nproc-per-node",
        "2",
        "--master-addr",
        "127.0.0.1",
        "--master-port",
        free_port(),
        "train.py",
    ]
    return call(*GRAPHLENS, "run", "--out", "run", *options, "--", *launcher, cwd=tmp_path, env=LOOPBACK)


def test_ddp_is_quiet_has_a_file_per_rank_and_stops_at_steps(tmp_path, cli):
    done = torchrun(tmp_path, worker(steps=10**6), "--steps", "5")
    report = stored_report(tmp_path)
    assert (done.returncode, loud_in(report), len(list(tmp_path.glob("run/*.jsonl")))) == (0, [], 2)
    assert [(step["rank"], step["index"]) for step in report["steps"]] == [
        (rank, index) for rank in (0, 1) for index in range(1, 6)
    ]
    sizes = json.loads(cli("diff", "run", "--rank", "0", "--rank", "1", "--format", "json").out)["saved_bytes"]
    assert sizes["before"] * 5 == sizes["after"] * 4


def test_unfinished_reduction_is_blamed_on_the_cut_once(tmp_path):
    source = worker("h.detach()")
    assert torchrun(tmp_path, source).returncode != 0
    (finding,) = stored_report(tmp_path)["findings"]
    assert (finding["rule"], finding["ranks"]) == ("detached-branch", [0, 1])
    assert finding["location"]["line"] in marked_lines(source)
    assert "Expected to have finished reduction" in finding["related"][-1]["label"]


@pytest.mark.parametrize(("hidden", "rules"), [("h", []), ("h.detach()", ["detached-branch"])])
def test_fsdp2(tmp_path, hidden, rules):
    done = torchrun(tmp_path, worker(hidden, FSDP))
    assert done.returncode == 0 and "failed" not in done.stderr
    assert [rule for rule, _ in loud_in(stored_report(tmp_path))] == rules


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "gather", ["all_gather([whole], h)", "all_gather_into_tensor(whole, h)", "all_gather_single(whole, h)"]
)
def test_gathering_is_a_cut(record, monkeypatch, gather):
    if not hasattr(torch.distributed, gather.partition("(")[0]):
        pytest.skip("this torch does not have it")
    monkeypatch.setenv(*next(iter(LOOPBACK.items())))
    source = f"""
    import torch.distributed as dist
    body, head = nn.Linear(4, 4), nn.Linear(4, 1)
    opt = torch.optim.SGD([*body.parameters(), *head.parameters()], lr=0.1)
    for x in torch.randn(5, 8, 4):
        h, whole = body(x), torch.empty(8, 4)
        with torch.no_grad(): dist.{gather}  # <-
        opt.zero_grad(), head(whole).square().mean().backward(), opt.step()
    """
    torch.distributed.init_process_group("gloo", store=torch.distributed.HashStore(), rank=0, world_size=1)
    try:
        record(script(source)).assert_finds("detached-branch")
    finally:
        torch.distributed.destroy_process_group()


def test_spawned_workers(launch, tmp_path):
    done = launch(worker(start=f"torch.multiprocessing.spawn(main, ({free_port()},), nprocs=2)"), env=LOOPBACK)
    report = stored_report(tmp_path)
    assert (done.returncode, loud_in(report), {step["rank"] for step in report["steps"]}) == (0, [], {0, 1})


def test_data_workers_are_not_traced(launch):
    done = launch(
        script("""
        class Modes(torch.utils.data.Dataset):
            transform = nn.Sequential(nn.ReLU())
            def __len__(self):
                return 100
            def __getitem__(self, index):
                self.transform(torch.ones(2)) if self.calls_modules else torch.ones(2).relu()
                return torch._C._len_torch_function_stack()
        if __name__ == "__main__":
            for context, calls_modules in [("fork", True), ("spawn", False)]:
                data = Modes()
                data.calls_modules = calls_modules
                (modes,) = torch.utils.data.DataLoader(data, 100, num_workers=1, multiprocessing_context=context)
                print(modes.sum().item())
    """)
    )
    assert done.stdout == "0\n0\n"


def test_data_workers_leave_no_files_and_forked_trainers_do(launch, tmp_path):
    launch(
        script("""
        model = nn.Linear(2, 1)
        def train():
            for batch in torch.utils.data.DataLoader(torch.ones(8, 2), 2, num_workers=2, multiprocessing_context="fork"):
                model(batch).sum().backward()
        trainer = torch.multiprocessing.get_context("fork").Process(target=train)
        trainer.start(); trainer.join(); train()
    """)
    )
    assert (len(list(tmp_path.glob("run/*.jsonl"))), len(stored_report(tmp_path)["steps"])) == (2, 8)


def test_a_forked_trainer_that_inherits_hooks_runs_them_no_more_often(launch):
    source = script("""
        from torch.autograd import _push_saved_tensors_default_hooks as push
        weight, unpacked = nn.Parameter(torch.ones(2)), []
        def train():
            for _ in range(100):
                weight.sin().sum().backward()
            print(len(unpacked))
        push(torch.Tensor.detach, lambda tensor: (unpacked.append(1), tensor)[1])
        trainer = torch.multiprocessing.get_context("fork").Process(target=train)
        trainer.start(); trainer.join()
    """)
    assert launch(source).stdout == "100\n"


def test_folders_from_two_machines_can_be_copied_together(launch, tmp_path):
    for rank in "01":
        launch(script("nn.Linear(2, 1)(torch.ones(2)).sum().backward()\n"), env={"RANK": rank})
        shutil.copytree(tmp_path / "run", tmp_path / "both", dirs_exist_ok=True)
    assert [step["rank"] for step in stored_report(tmp_path, "both")["steps"]] == [0, 1]
