"""Tests of the request limit, error isolation and terminal output of `RequestBatcher`."""

import asyncio
import io

from rich.console import Console

import factloom
from factloom.server.batcher import MAX_PENDING_REQUESTS, RequestBatcher
from factloom.utils import progress


def test_batcher_overload_and_invalid_text_fail_only_their_requests(trained_model):
    batcher = RequestBatcher(factloom.Extractor(factloom.load(trained_model)).extract)

    async def send_requests():
        texts = ["\ud83d", *["Person001 works in Land1."] * (MAX_PENDING_REQUESTS + 1)]
        requests = (batcher.extract_facts([text], 0) for text in texts)
        return await asyncio.gather(*requests, return_exceptions=True)

    for _ in range(2):
        encoding_error, *results, first_excess, second_excess = asyncio.run(send_requests())
        assert isinstance(encoding_error, UnicodeError)
        assert {len(facts) for [facts] in results} == {4}
        assert (first_excess.status_code, second_excess.status_code) == (503, 503)


def test_batcher_on_terminal_shows_no_progress_bars(monkeypatch):
    output = io.StringIO()
    monkeypatch.setattr(progress, "console", Console(file=output, force_terminal=True))

    def copy_texts(texts=("a",), threshold=0):
        return list(progress.track_progress(texts, "Copying"))

    batcher = RequestBatcher(copy_texts)
    assert asyncio.run(batcher.extract_facts(["a"], 0)) == ["a"]
    assert asyncio.run(batcher.run_task(copy_texts)) == ["a"]
    assert not output.getvalue()
    copy_texts()
    assert output.getvalue()
