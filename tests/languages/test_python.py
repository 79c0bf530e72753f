"""Receiver types in Python."""

import pytest

from tests.support.markers import parse_call_markers
from tests.support.symbol_queries import find_call_rows

FILES = {
    "shop/__init__.py": "from .models import Cart as Basket\n",
    "shop/models.py": """\
import logging
from contextlib import contextmanager
from typing import Generic, TypeVar
T = TypeVar("T")
class Base:
    def run(self): pass
    def template(self):
        self.run()  # Base.run Cart.run?
class Cart(Base):
    def run(self):
        super().run()  # Base.run
    def __truediv__(self, other) -> "Job": pass
    async def __aenter__(self) -> "Job": pass
class Job:
    def run(self, delay=0): pass
class Box(Generic[T]):
    def __init__(self, item: T): self.item = item
class Recorder(logging.StreamHandler):
    def reset(self): pass
@contextmanager
def open_job():
    yield Job()
""",
    "app.py": """\
import logging, subprocess
from pathlib import Path
from shop import Basket
from shop.models import Box, Job, open_job
class Service:
    def __init__(self, jobs: dict[str, Job]):
        self.jobs = jobs
        self.cart = Basket()
    async def start(self, unknown, path: Path, handler: logging.Handler):
        self.cart.run()  # Cart.run Base.run?
        for name, job in self.jobs.items():
            job.run()  # Job.run
        with open_job() as managed:
            managed.run()  # Job.run
        async with self.cart as entered:
            entered.run()  # Job.run
        (self.cart / 2).run()  # Job.run
        Box(Job()).item.run()  # Job.run
        (path / "a").parent.run()
        subprocess.run()
        handler.reset()  # Recorder.reset?
        unknown.run()  # Base.run? Cart.run? Job.run?
        unknown.run(5)  # Job.run?
        unknown.run(*name)  # Base.run? Cart.run? Job.run?
        unknown.Parent.run(self)  # Base.run? Cart.run? Job.run?
        assert isinstance(unknown, Job)
        unknown.run(1, 2, 3)  # Job.run
""",
}
EXPECTED_CALLS = parse_call_markers(FILES)


@pytest.mark.parametrize("name", EXPECTED_CALLS)
def test_calls_resolve_to_the_marked_methods(session, name):
    assert find_call_rows(session, name) == EXPECTED_CALLS[name]
