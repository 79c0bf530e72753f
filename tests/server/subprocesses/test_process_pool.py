import asyncio
from pathlib import Path

import psutil
import pytest

from rlm_tools.errors import RlmError, UsageError
from rlm_tools.ipc.messages.base import ConfinementSetup
from rlm_tools.server.subprocesses.child_process import ChildProcessLostError
from rlm_tools.server.subprocesses.process_pool import ProcessPool
from tests.support.harness import find_child_processes
from tests.support.scripted_child import ActionRequest


@pytest.fixture
async def create_pool(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[3]))
    pools = []

    def create(size=1, idle_timeout_seconds=60, max_memory_mb=128):
        setup = ConfinementSetup(max_memory_mb)
        module = "tests.support.scripted_child"
        pools.append(ProcessPool(module, setup, size=size, idle_timeout_seconds=idle_timeout_seconds))
        return pools[-1]

    yield create
    for pool in pools:
        await pool.close()
    assert find_child_processes("scripted_child") == []


async def send_action(pool, action="respond", seconds=0, timeout_seconds=60, cpu_limit_seconds=None):
    """Return the id of the process that responded."""
    request = ActionRequest(action, seconds)
    return (await pool.send_request(request, timeout_seconds=timeout_seconds, cpu_limit_seconds=cpu_limit_seconds)).pid


async def wait_for_exit(pid):
    async with asyncio.timeout(30):
        while psutil.pid_exists(pid):
            await asyncio.sleep(0.01)


async def test_pool_reuses_processes_and_grows_to_its_size(create_pool):
    pool = create_pool(size=2)
    pool.prestart()
    assert await send_action(pool) == await send_action(pool)
    assert len(find_child_processes("scripted_child")) == 1
    assert len(set(await asyncio.gather(*(send_action(pool) for _ in range(8))))) == 2


async def test_failed_request_raises_and_replaces_the_process(create_pool):
    pool = create_pool()
    for options, error_type, message in [
        ({"action": "crash"}, ChildProcessLostError, "ended"),
        ({"action": "wrong field type"}, ChildProcessLostError, "ActionResponse.pid: expected int, got str"),
        ({"action": "wrong message type"}, ChildProcessLostError, "unexpected message type"),
        ({"action": "fail"}, UsageError, "Requested failure"),
        ({"seconds": 60, "timeout_seconds": 0.05}, TimeoutError, None),
        ({"action": "spin", "cpu_limit_seconds": 0.05, "timeout_seconds": 3600}, TimeoutError, None),
    ]:
        pid = await send_action(pool)
        with pytest.raises(error_type, match=message):
            await send_action(pool, **options)
        await wait_for_exit(pid)


async def test_stale_response_is_refused(create_pool):
    pool = create_pool()
    await send_action(pool, "respond twice")
    with pytest.raises(ChildProcessLostError, match="request_id=2; expected 3"):
        await send_action(pool)


async def test_waiting_does_not_count_toward_the_cpu_limit(create_pool):
    assert await send_action(create_pool(), seconds=0.7, cpu_limit_seconds=0.1)


async def test_process_that_died_while_idle_fails_no_request(create_pool):
    pool = create_pool()
    pid = await send_action(pool)
    psutil.Process(pid).kill()
    await wait_for_exit(pid)
    await asyncio.sleep(0.05)
    assert await send_action(pool) != pid


async def test_idle_process_exits(create_pool):
    pool = create_pool(idle_timeout_seconds=0.05)
    pid = await send_action(pool)
    await wait_for_exit(pid)
    assert await send_action(pool) != pid


async def test_cancellation_during_start_or_request_leaves_the_pool_usable(create_pool):
    pool = create_pool()
    for _ in range(2):
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(send_action(pool, seconds=60), 0.01)
        assert await send_action(pool)


async def test_close_fails_the_request_in_progress(create_pool):
    pool = create_pool()
    await send_action(pool)
    request_task = asyncio.create_task(send_action(pool, seconds=60))
    await asyncio.sleep(0.01)
    await pool.close()
    with pytest.raises(ChildProcessLostError):
        await request_task


async def test_failed_start_logs_the_stderr_of_the_child(create_pool, caplog):
    with pytest.raises(RlmError, match="scripted_child process did not start"):
        await send_action(create_pool(max_memory_mb=0))
    assert "stderr: max_memory_mb is 0" in caplog.text
