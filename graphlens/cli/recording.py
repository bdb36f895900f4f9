"""Records a script, for `run` and for `diff`."""

import importlib

from graphlens.cli.live import Live
from graphlens.config import load_config
from graphlens.launch.supervisor import Job, Supervisor
from graphlens.selection import Selection
lazy from graphlens.rules import all_rules


def record(job: Job, selection: Selection) -> Supervisor:
    def meanwhile() -> None:
        # What the report needs is loaded while the script loads torch, so that nobody waits for it.
        importlib.import_module("graphlens.cli.outcome")
        all_rules()
        live.refresh()

    job.packages = load_config().user_packages
    supervisor = Supervisor(job)
    with Live(supervisor.folder, selection) as live:
        supervisor.run(meanwhile)
    return supervisor
