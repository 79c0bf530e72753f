"""Sends one tool call to a run: call.py RUN_DIRECTORY ID TOOL [NAME=VALUE...] < INPUT"""

import json
import socket
import sys


def main(run_directory, question_id, tool, *assignments):
    options = {name: value for name, _, value in (assignment.partition("=") for assignment in assignments)}
    text = "" if tool == "rlm_end" else sys.stdin.read().strip()
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(f"{run_directory}/socket")
        connection.sendall(
            json.dumps({"question_id": question_id, "tool": tool, "options": options, "text": text}).encode()
        )
        connection.shutdown(socket.SHUT_WR)
        print(connection.makefile(encoding="utf-8").read())


if __name__ == "__main__":
    main(*sys.argv[1:])
