"""Serves one run, in which an agent answers a question file through one arm, and logs every request and reply.

    python -m evals.live.serve QUESTION_FILE PROJECTS_DIRECTORY RUN_DIRECTORY --arm server|shell [--frugal]

Give RUN_DIRECTORY/prompt.txt to any agent that can run commands. The run ends when every question has an answer.
The shell arm runs the agent's commands as you, with no sandbox.
"""

import argparse
import asyncio
import contextlib
import json
import shlex
import subprocess
import sys
from pathlib import Path

from evals import driver

MAX_SHELL_OUTPUT_CHARS = 30_000
"""Claude Code truncates the output of its shell tool at this length."""
SHELL_TIMEOUT_SECONDS = 120
SHELL_TOOL = (
    "The tool is `shell`: a bash command, run in the question's project. rg, sed, git and python3 are installed."
)
FRUGAL_INSTRUCTION = "Every character that you send to a tool or get back costs money, and so does every call.\n"
PROMPT = """\
Answer the questions below about code, correctly and completely, citing files and lines, in under 200 words each.
{frugal_instruction}
Use only the tools described here to look at the projects. Call one for question ID like this:

{call} ID {example_call} <<'EOF'
{example_input}
EOF

Submit each answer the same way, with `answer` as the tool and the text as input, before you start the next question.

{tools}

Questions:
{questions}
"""


class Run:
    def __init__(self, arguments, client):
        self.arguments = arguments
        self.client = client
        questions = map(json.loads, arguments.question_file.read_text(encoding="utf-8").splitlines())
        self.questions = {question["id"]: question for question in questions}
        self.unanswered_ids = set(self.questions)
        self.is_finished = asyncio.Event()

    def write_log(self, **entry):
        with open(self.arguments.run_directory / "log.jsonl", "a", encoding="utf-8") as log:
            print(json.dumps(entry, ensure_ascii=False), file=log)

    def get_project_path(self, question_id):
        return self.arguments.projects_directory.resolve() / self.questions[question_id]["project"].partition("/")[2]

    async def write_prompt(self):
        """The tool list is charged to the server arm alone, because an agent has its shell anyway."""
        tool_list = ""
        if self.client:
            tools = (await self.client.list_tools()).tools
            fields = [
                {"name": tool.name, "description": tool.description, "input": tool.input_schema} for tool in tools
            ]
            tool_list = f"{self.client.instructions}\n{json.dumps(fields, separators=(',', ':'))}"
        self.write_log(arm=self.arguments.arm, is_frugal=self.arguments.frugal, tool_list=tool_list)
        run_directory = self.arguments.run_directory.resolve()
        call = run_directory / "call"
        command = shlex.join([sys.executable, "-I", str(Path(__file__).with_name("call.py")), str(run_directory)])
        call.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        call.chmod(0o755)
        prompt = PROMPT.format(
            frugal_instruction=FRUGAL_INSTRUCTION if self.arguments.frugal else "",
            call=call,
            example_call="TOOL NAME=VALUE..." if self.client else "shell",
            example_input="the `code` argument" if self.client else "the command",
            tools=tool_list or SHELL_TOOL,
            questions="\n".join(
                f"- {question_id} (in {self.get_project_path(question_id)}): {question['question']}"
                for question_id, question in self.questions.items()
            ),
        )
        (run_directory / "prompt.txt").write_text(prompt, encoding="utf-8")

    async def handle_connection(self, reader, writer):
        with contextlib.closing(writer):
            request = json.loads(await reader.read())
            writer.write((await self.handle_request(**request)).encode())
            await writer.drain()
        if not self.unanswered_ids:
            self.is_finished.set()

    async def handle_request(self, question_id, tool, options, text):
        if question_id not in self.questions:
            return f"ID must be one of {', '.join(self.questions)}."
        if tool == "answer":
            self.write_log(question=question_id, answer=text)
            self.unanswered_ids.discard(question_id)
            return "Recorded."
        if self.client:
            arguments = {name: int(value) if name.startswith("max_") else value for name, value in options.items()}
            arguments |= {"code": text} if text else {}
            reply = (await self.client.call_tool(tool, arguments)).content[0].text
        else:
            arguments = {"command": text}
            reply = await asyncio.to_thread(run_shell_command, text, self.get_project_path(question_id))
        self.write_log(question=question_id, tool=tool, arguments=arguments, reply=reply)
        return reply


def run_shell_command(command, directory):
    process = subprocess.run(
        ["timeout", str(SHELL_TIMEOUT_SECONDS), "bash", "-c", command],
        cwd=directory,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    output = process.stdout.decode(errors="replace").rstrip()
    return output if len(output) <= MAX_SHELL_OUTPUT_CHARS else output[:MAX_SHELL_OUTPUT_CHARS] + "\n[truncated]"


async def main(arguments):
    arguments.run_directory.mkdir(parents=True)
    settings = {"RLM_CACHE_DIR": str(arguments.cache_directory)} if arguments.cache_directory else {}
    async with driver.start_server(**settings) if arguments.arm == "server" else contextlib.nullcontext() as client:
        run = Run(arguments, client)
        async with await asyncio.start_unix_server(run.handle_connection, arguments.run_directory / "socket"):
            await run.write_prompt()
            await run.is_finished.wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("question_file", type=Path)
    parser.add_argument("projects_directory", type=Path, help="holds a checkout of each project, under its name")
    parser.add_argument("run_directory", type=Path, help="must not exist")
    parser.add_argument("--arm", choices=["server", "shell"], required=True)
    parser.add_argument("--frugal", action="store_true", help="tell the agent that characters cost money")
    parser.add_argument("--cache-directory", type=Path, help="share the server's indexes between runs")
    asyncio.run(main(parser.parse_args()))
