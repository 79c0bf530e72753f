"""A child process that misbehaves on request, for the tests of ChildProcess and ProcessPool."""

import os
import sys
import time

from rlm_tools.errors import UsageError
from rlm_tools.ipc.framing import Channel
from rlm_tools.ipc.messages.base import ConfinementSetup, EmptyResponse, ErrorResponse, Message, Request
from rlm_tools.ipc.process_setup import initialize_child


class ActionResponse(Message):
    pid: int


class ActionRequest(Request[ActionResponse]):
    action: str = "respond"
    seconds: float = 0


def main():
    initialize_child()
    channel = Channel()
    if channel.receive(ConfinementSetup).max_memory_mb == 0:
        sys.exit("max_memory_mb is 0")
    channel.send(EmptyResponse())
    while True:
        request = channel.receive(ActionRequest)
        time.sleep(request.seconds)
        match request.action:
            case "respond":
                channel.send(ActionResponse(os.getpid()))
            case "respond twice":
                channel.send(ActionResponse(os.getpid()))
                channel.send(ActionResponse(os.getpid()))
            case "wrong field type":
                channel.send(ActionResponse("1"))
            case "wrong message type":
                channel.send(EmptyResponse())
            case "fail":
                channel.send(ErrorResponse.from_exception(UsageError("Requested failure.")))
            case "crash":
                os._exit(1)
            case "spin":
                while True:
                    pass


if __name__ == "__main__":
    main()
