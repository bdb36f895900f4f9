"""`pytest --graphlens` fails a test during which an error-level finding arises."""

from collections.abc import Generator
from functools import partial

import pytest

lazy from graphlens.api import watch
lazy from graphlens.render.console import as_plain_text
lazy from graphlens.render.diagnostics import show_finding
lazy from graphlens.rules.finding import Finding


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--graphlens", action="store_true", help="fail tests in which graphlens finds an autograd error")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("graphlens"):
        config.pluginmanager.register(Watcher(), "graphlens-watcher")


class Watcher:
    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        run = watch()
        try:
            with run:
                yield
        except Exception:
            if text := _as_text([each for each in run.findings if each.severity == "error"]):
                item.add_report_section("call", "graphlens", text)
            raise
        # The test has passed, so it expected any error that autograd raised.
        if text := _as_text([each for each in run.findings if each.severity == "error" and not each.crash]):
            pytest.fail(text, pytrace=False)


def _as_text(findings: list[Finding]) -> str:
    return "".join(as_plain_text(partial(show_finding, finding=finding)) for finding in findings).rstrip()
