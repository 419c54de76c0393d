"""Run directories whose facts contain special characters, and server processes for them."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from http.client import HTTPConnection

import pyarrow as pa
import pyarrow.parquet as pq

from factloom.io.fact_schema import FACT_SCHEMA
from factloom.io.files import MARKER
from factloom.io.verdict_sheets import compute_fact_code

HTML_MARKUP = '<script>document.title = "run"</script><img src=x onerror="document.title = 1">'
SPECIAL_NAMES = [HTML_MARKUP, "=1+1", 'O\'Neil "Q", \\n; 100% _x_', "😀 Пётр 北京"]


def make_fact(head, relation, tail, probability):
    """Return a fact with one sentence and one path, whose names equal its ids."""
    sentence = f"😀 {head} lives near {tail}."
    triple = {"head": head, "relation": relation, "tail": tail}
    path = [(head, "in", HTML_MARKUP), (tail, "near", HTML_MARKUP)]
    evidence = {"document": HTML_MARKUP, "sentence": sentence, "support": probability}
    evidence["head_span"] = [2, 2 + len(head)]
    evidence["tail_span"] = [len(sentence) - len(tail) - 1, len(sentence) - 1]
    return {
        **add_name_fields(triple),
        "score": probability,
        "probability": probability,
        "evidence": [evidence],
        "paths": [
            [add_name_fields(dict(zip(triple, path_triple, strict=True))) for path_triple in path]
        ],
    }


def add_name_fields(triple):
    return triple | {f"{field}_name": value for field, value in triple.items()}


def get_fact_code(fact):
    return compute_fact_code(fact["head"], fact["relation"], fact["tail"])


FACTS = [
    make_fact(head, ("born_in", "works_in")[index % 2], f"Town{index % 20:02}", 0.99 - index / 125)
    for index, head in enumerate([*SPECIAL_NAMES, *(f"Person{number:03}" for number in range(96))])
]
FACT_CODES = list(map(get_fact_code, FACTS))


def write_run_directory(directory, model_directory=None, facts=FACTS):
    directory.mkdir(exist_ok=True)
    (directory / MARKER).write_text("run")
    pq.write_table(pa.Table.from_pylist(facts, FACT_SCHEMA), directory / "candidates.parquet")
    if model_directory:
        shutil.copytree(model_directory, directory / "model")
    return directory


class ServerClient:
    """An HTTP client for a server `process`. The constructor blocks until the port is logged."""

    def __init__(self, process):
        self.process, output = process, ""
        while "Serving" not in output:
            line = process.stderr.readline()
            assert line, output
            output += line
        self.port = int(re.search(r":(\d+)/$", output)[1])
        self.url = f"http://127.0.0.1:{self.port}"

    def send_request(self, method, path, body=None, **headers):
        """Return the response's status and body. An underscore in a header name is a hyphen."""
        connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
        headers = {"content-type": "application/json"} | {
            name.replace("_", "-"): value for name, value in headers.items()
        }
        connection.request(method, path, json.dumps(body) if type(body) is dict else body, headers)
        with connection.getresponse() as response:
            content, content_type = response.read(), response.headers["content-type"]
        connection.close()
        is_json = content and "json" in content_type
        return response.status, json.loads(content) if is_json else content

    def add_verdict(self, fact, verdict):
        body = {"fact": get_fact_code(fact), "verdict": verdict}
        return self.send_request("POST", "/api/verdicts", body)


@contextmanager
def start_server(directory, **environment):
    argv = [sys.executable, "-m", "factloom", "serve", str(directory), "--port", "0"]
    options = {"stderr": subprocess.PIPE, "text": True, "env": os.environ | environment}
    with subprocess.Popen(argv, **options) as process:
        try:
            yield ServerClient(process)
        finally:
            process.kill()
