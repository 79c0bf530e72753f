"""Mixed calls over concurrent sessions, with timeouts, cancellations and killed workers. Every reply is checked."""

import asyncio
import contextlib
import random
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil

from evals import driver
from evals.benchmarks import table

SESSION_COUNT = 5
MODULE_COUNT = 200
EXECUTION_TIMEOUT_SECONDS = 2
REPLY_TIMEOUT_SECONDS = 60
MEMORY_SAMPLE_INTERVAL_SECONDS = 10
CLEANUP_TIMEOUT_SECONDS = 10
MODULE_TEMPLATE = """\
from module{next} import Handler{next}, step{next}


class Handler{index}({base}):
    def handle(self):
        return "token_{index}_"


def step{index}():
    return step{next}()


def _unused{index}():
    pass
"""


class SessionExerciser:
    """Each `check_` method makes one call, and raises unless the reply is the expected one."""

    def __init__(self, session, directory, session_index):
        self.session = session
        self.directory = directory
        self.session_index = session_index
        self.rng = random.Random(session_index)
        self.counter = 0

    async def expect_reply(self, code, expected_text, *, is_error=False):
        request = self.session.client.call_tool("rlm_execute", {"session_id": self.session.id, "code": code})
        result = await asyncio.wait_for(request, REPLY_TIMEOUT_SECONDS)
        if expected_text not in result.content[0].text or bool(result.is_error) != is_error:
            raise AssertionError(f"{code!r} returned {result!r}; expected {expected_text!r} with is_error={is_error}.")

    async def check_variable(self, step):
        self.counter += 1
        await self.expect_reply(f"counter += 1; f'<{step}:{{counter}}>'", f"<{step}:{self.counter}>")

    async def check_grep(self, step):
        index = step % MODULE_COUNT
        await self.expect_reply(f"grep('token_{index}_')", f"module{index}.py:6 ")

    async def check_structure(self, step):
        index = self.rng.randrange(2, MODULE_COUNT - 3, 2)
        expected_texts = {
            f"show('Handler{index}.handle')": f'"token_{index}_"',
            f"find_callers('step{index}', depth=2)": f"module{index - 2}.py:10 step{index - 2}",
            f"find_callees('step{index}', depth=3)": f"step{index + 3}",
            f"find_call_path('step{index}', 'step{index + 3}')": f"return step{index + 2}()",
            f"find_overrides('Handler{index + 1}.handle')": f"module{index}.py:5",
            f"find_unused('module{index}.py')": f"_unused{index}",
            f"search('step{index}', k=3)": f"module{index}.py",
            f"git_log(symbol='step{index}')": "Add modules",
        }
        code = self.rng.choice(list(expected_texts))
        await self.expect_reply(code, expected_texts[code])

    async def check_edit(self, step):
        path = f"edited{self.session_index}.py"
        name = f"edit_{self.session_index}_{step}_"
        (self.directory / path).write_text(f"def {name}():\n    pass\n")
        calls = [f"grep('edit_{self.session_index}_')", f"outline({path!r})", f"git_changed_symbols(path={path!r})"]
        await self.expect_reply(self.rng.choice(calls), name)

    async def check_exception(self, step):
        await self.expect_reply(f"raise ValueError({step})", f"ValueError: {step}", is_error=True)

    async def check_large_output(self, step):
        await self.expect_reply(f"print('x' * 3_000_000, {step})", f"x {step}")

    async def check_cancellation(self, step):
        """There is no reply to check. The session's next call fails if the cancellation left it unusable."""
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self.session.execute("while True: pass"), self.rng.random() / 5)

    async def check_timeout(self, step):
        await self.expect_reply("while True: pass", "Variables are kept", is_error=True)

    async def check_worker_exit(self, step):
        await self._expect_restart("os._exit(1)")

    async def check_worker_kill(self, step):
        await self._expect_restart("sum(range(10**12))")  # A signal handler cannot interrupt this.

    async def _expect_restart(self, code):
        await self.expect_reply(code, "are lost (counter)", is_error=True)
        await self.session.execute(f"counter = {self.counter}")


CHECK_WEIGHTS = {
    SessionExerciser.check_variable: 25,
    SessionExerciser.check_grep: 15,
    SessionExerciser.check_structure: 25,
    SessionExerciser.check_edit: 10,
    SessionExerciser.check_exception: 10,
    SessionExerciser.check_large_output: 6,
    SessionExerciser.check_cancellation: 4,
    SessionExerciser.check_timeout: 2,
    SessionExerciser.check_worker_exit: 2,
    SessionExerciser.check_worker_kill: 1,
}


async def run_benchmark(target, arguments):
    """Mixed calls over five sessions, with timeouts and killed workers, in a generated repository."""
    with tempfile.TemporaryDirectory() as temp_directory:
        directory = Path(temp_directory)
        _create_repository(directory)
        # The server logs a warning for each worker that the checks kill.
        async with driver.start_server(RLM_LOG_LEVEL="ERROR") as client:
            [server] = psutil.Process().children()
            initial_descriptor_count = server.num_fds()
            call_count = arguments.call_count // SESSION_COUNT
            results = asyncio.gather(
                *(_exercise_session(client, directory, index, call_count) for index in range(SESSION_COUNT))
            )
            resident_megabytes = []
            while not results.done():
                await asyncio.wait([results], timeout=MEMORY_SAMPLE_INTERVAL_SECONDS)
                resident_megabytes.append(round(server.memory_info().rss / 1e6))
            call_counts = sum(results.result(), Counter())
            deadline = time.monotonic() + CLEANUP_TIMEOUT_SECONDS
            while server.children(recursive=True) and time.monotonic() < deadline:
                await asyncio.sleep(driver.POLL_INTERVAL_SECONDS)
            leaked_process_count = len(server.children(recursive=True))
            leaked_descriptor_count = server.num_fds() - initial_descriptor_count
    table.print_header("Measure", "Value")
    table.print_row("Calls, all with the expected reply", call_counts.total())
    table.print_row("By kind", ", ".join(f"{count} {kind}" for kind, count in call_counts.most_common()))
    table.print_row(f"Server's resident MB, every {MEMORY_SAMPLE_INTERVAL_SECONDS} s", resident_megabytes)
    table.print_row("Leaked processes", leaked_process_count)
    table.print_row("Leaked file descriptors", leaked_descriptor_count)
    if leaked_process_count or leaked_descriptor_count:
        raise AssertionError("The server leaked processes or file descriptors.")


def _create_repository(directory):
    """Each module's function calls the next module's. An even module's class derives from the next module's."""
    for index in range(MODULE_COUNT):
        base = f"Handler{index + 1}" if index % 2 == 0 else "object"
        (directory / f"module{index}.py").write_text(MODULE_TEMPLATE.format(index=index, next=index + 1, base=base))
    git = ["git", "-c", "user.name=Soak", "-c", "user.email=soak@example.com", "-c", "commit.gpgSign=false"]
    for git_arguments in (["init", "--quiet"], ["add", "."], ["commit", "--quiet", "--message=Add modules"]):
        subprocess.run([*git, *git_arguments], cwd=directory, check=True)


async def _exercise_session(client, directory, session_index, call_count):
    session = await driver.start_session(client, directory, execution_timeout_seconds=EXECUTION_TIMEOUT_SECONDS)
    await session.execute("counter = 0")
    exerciser = SessionExerciser(session, directory, session_index)
    checks = exerciser.rng.choices(list(CHECK_WEIGHTS), list(CHECK_WEIGHTS.values()), k=call_count)
    for step, check in enumerate(checks):
        await check(exerciser, step)
    await session.end()
    return Counter(check.__name__.removeprefix("check_").replace("_", " ") for check in checks)
