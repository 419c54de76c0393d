"""Runs the code blocks of a documentation page in order.

| Language | Action |
|---|---|
| `sh`, `python` | Run. A verdict sheet that a command writes is then filled in. |
| `toml` | Saved, if its first line is a comment that names a file |
| `diff` | Applied to a copy of the checkout, in which `pytest` then runs |

Code that matches `UNRUNNABLE_PATTERN` is only parsed, a command by its own argument parser.
"""

import csv
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from threading import Thread
from unittest.mock import patch

import uvicorn

from factloom import cli
from tests.support.factories import run_command

ROOT = Path(__file__).parents[2]
UNRUNNABLE_PATTERN = re.compile(
    r"""\bDATA\b | -m\ benchmarks\b                                 # needs the benchmarks' data
    | \b(torchrun|dask)\b | --(workers|scheduler)\b | \b(workers|scheduler)=  # a cluster
    | \b(make|pip|spacy)\b | --ner\b | \bner=                       # the network, to install
    | CUDA                                                          # a GPU
    """,
    re.VERBOSE,
)
DOCUMENTED_URL = "http://127.0.0.1:8000/"


def extract_code_blocks(page):
    """Return the language and the text of each code block of `page`."""
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S)


def check_syntax(argv):
    if "factloom" in argv:  # it may follow `torchrun -m`
        _, bound, _ = cli.app.meta.parse_args(argv[argv.index("factloom") + 1 :])
        cli.app.parse_args(bound.args, exit_on_error=False)
    elif argv[1:3] == ["-m", "benchmarks"]:
        import_module("benchmarks.__main__").app.parse_args(argv[3:], exit_on_error=False)


class ExampleRunner(ExitStack):
    """Runs blocks in the current directory. Exiting it stops the servers that they started."""

    def __init__(self):
        super().__init__()
        self.namespace, self.server_url = {}, None

    def run_block(self, language, text):
        if language == "sh":
            lines = text.replace("\\\n", "").splitlines()
            for argv in filter(None, (shlex.split(line, comments=True) for line in lines)):
                check_syntax(argv)
                if not UNRUNNABLE_PATTERN.search(" ".join(argv)):
                    self._run_program(*argv)
        elif language == "python":
            code = compile(text, "the page", "exec")
            if not UNRUNNABLE_PATTERN.search(text):
                exec(code, self.namespace)
        elif language == "toml" and (match := re.match(r"# (\w+\.toml)\n", text)):
            Path(match[1]).write_text(text)
        elif language == "diff":
            for directory in ("src", "tests"):
                shutil.copytree(ROOT / directory, Path("checkout", directory), dirs_exist_ok=True)
            argv = ["git", "apply", "--unidiff-zero"]
            subprocess.run(argv, input=text, text=True, cwd="checkout", check=True)

    def _run_program(self, program, *arguments):
        runners = {
            "factloom": self._run_factloom,
            "curl": self._run_curl,
            "pytest": self._run_pytest,
        }
        assert program in runners, f"tests/support/docs.py has no runner for {program}"
        result = runners[program](*arguments)
        output = f"{result.stdout}{result.stderr}"
        assert result.returncode == 0, f"{program} {shlex.join(arguments)}\n{output}"

    def _run_factloom(self, *arguments):
        if arguments[0] == "serve":
            return self._start_server(*arguments)
        existing_files = set(Path().glob("*.csv"))
        result = run_command(*arguments)
        for sheet in filter(is_sheet, set(Path().glob("*.csv")) - existing_files):
            fill_sheet(sheet)
        return result

    def _start_server(self, *arguments):
        """Serve from a background thread, on a free port."""
        original_run = uvicorn.Server.run

        def run_in_thread(server, sockets):
            listener = self.enter_context(sockets[0].dup())
            self.server_url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
            (thread := Thread(target=original_run, args=(server, [listener]))).start()
            self.callback(thread.join)
            self.callback(setattr, server, "should_exit", True)

        with patch.object(uvicorn.Server, "run", run_in_thread):
            return run_command(*arguments, "--port", 0)

    def _run_curl(self, url, *arguments):
        assert self.server_url and url.startswith(DOCUMENTED_URL), "Start `factloom serve` first"
        url = url.replace(DOCUMENTED_URL, self.server_url)
        argv = ["curl", "--fail-with-body", "--noproxy", "*", url, *arguments]
        return subprocess.run(argv, capture_output=True, text=True, check=False)

    def _run_pytest(self, *arguments):
        argv, env = [sys.executable, "-m", "pytest", *arguments], os.environ | {"PYTHONPATH": "src"}
        return subprocess.run(
            argv, cwd="checkout", env=env, capture_output=True, text=True, check=False
        )


def is_sheet(path):
    return path.read_text("utf-8-sig").startswith("fact,verdict")


def fill_sheet(path):
    """Accept two of every three facts, and reject the third."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        codes = [row["fact"] for row in csv.DictReader(file)]
    lines = (f"{code},{'yes' if index % 3 else 'no'}\n" for index, code in enumerate(codes))
    path.write_text("fact,verdict\n" + "".join(lines))
