"""Tests of the HTTP API against a server process on the loopback interface."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import factloom
from tests.support.factories import make_instance, write_jsonl
from tests.support.server import FACT_CODES, FACTS, get_fact_code, start_server, write_run_directory

TOKEN = "sixteen-or-more-characters"
TEXTS = [
    "😀 It rained. Person000 was born in Land0.",
    "",
    "Person000 was born in Land0. Person000 once visited Land0.",
    "Person001 works in Land1.",
]


@pytest.fixture(scope="module")
def server(trained_model, tmp_path_factory):
    with start_server(write_run_directory(tmp_path_factory.mktemp("run"), trained_model)) as server:
        yield server


def summarize_facts(facts):
    """Return the sorted (code, sentences with head spans, probability) of each fact."""
    return sorted(
        (
            get_fact_code(fact),
            [(evidence["sentence"], evidence["head_span"]) for evidence in fact["evidence"]],
            fact["probability"],
        )
        for fact in facts
    )


def assert_same_facts(actual_facts, expected_facts):
    summaries = summarize_facts(actual_facts), summarize_facts(expected_facts)
    for actual, expected in zip(*summaries, strict=True):
        assert actual[:2] == expected[:2]
        assert actual[2] == pytest.approx(expected[2], abs=0.02)


def test_extract_route_single_batched_or_concurrent_matches_function(
    server, trained_model, tmp_path
):
    def extract_single(text):
        return server.send_request("POST", "/extract", {"text": text, "threshold": 0})[1]

    _, batch = server.send_request("POST", "/extract", {"texts": TEXTS, "threshold": 0})
    with ThreadPoolExecutor(16) as clients:
        responses = [
            *map(extract_single, TEXTS),
            *batch["results"],
            *clients.map(extract_single, TEXTS * 8),
        ]
    model = factloom.load(trained_model)
    for index, text in enumerate(TEXTS):
        corpus = write_jsonl(tmp_path / "c.jsonl", [{"text": text}])
        expected = factloom.extract(model, corpus, threshold=0).to_pylist()
        assert bool(expected) == bool(text)
        for response in responses[index :: len(TEXTS)]:
            assert_same_facts(response["facts"], expected)
    assert server.send_request("POST", "/extract", {"texts": []}) == (200, {"results": []})


def test_predict_route_valid_rows_match_function(server, toy_dataset, trained_model, tmp_path):
    rows = toy_dataset.rows["test"][:6]
    expected = factloom.predict(trained_model, write_jsonl(tmp_path / "r.jsonl", rows)).to_pylist()
    _, response = server.send_request("POST", "/predict", {"rows": rows})
    assert response["predictions"] == [pytest.approx(row, abs=1e-4) for row in expected]
    assert len(server.send_request("POST", "/predict", rows[0])[1]["predictions"]) == 2
    assert server.send_request("POST", "/predict", {"rows": []}) == (200, {"predictions": []})


VALID_ROW = make_instance("a1", "NA", "b1", "{h} and {t}")


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/extract", "{"),
        ("/extract", {}),
        ("/extract", {"text": 3}),
        ("/extract", {"text": "a", "texts": ["b"]}),
        ("/extract", {"text": "a", "treshold": 0.1}),
        ("/extract", {"text": "a", "threshold": float("nan")}),
        ("/extract", {"text": "half a pair \ud83d"}),
        ("/extract", b'{"text": "\xff"}'),
        ("/predict", {}),
        ("/predict", VALID_ROW | {"text": "a1 and b1 \ud83d"}),
        ("/predict", VALID_ROW | {"h": VALID_ROW["h"] | {"id": "\ud83d"}}),
        ("/predict", VALID_ROW | {"h": VALID_ROW["h"] | {"id": float("nan")}}),
        ("/predict", {"rows": [VALID_ROW], "treshold": 0.1}),
        ("/extract?threshold=0.1", {"text": "a"}),
        ("/api/verdicts", {"fact": FACT_CODES[0], "verdict": "maybe"}),
        ("/api/verdicts", {"fact": FACT_CODES[0], "verdict": "accepted", "note": ""}),
    ],
)
def test_post_routes_malformed_request_returns_422(server, path, body):
    assert server.send_request("POST", path, body)[0] == 422


def test_routes_unknown_query_parameter_returns_422(server):
    bodies = {"/extract": {"text": ""}, "/predict": VALID_ROW}
    for template, operations in server.send_request("GET", "/openapi.json")[1]["paths"].items():
        path = template.format(code=FACT_CODES[0], id=1)
        for method in operations:
            status, response = server.send_request(
                method.upper(), f"{path}?typo=1", bodies.get(path)
            )
            assert (status, response["detail"][0]["loc"]) == (422, ["query", "typo"])


def test_predict_route_extra_row_fields_are_accepted(server):
    extended_row = VALID_ROW | {"source": {"pages": [1, 2]}}
    for body in (extended_row, {"rows": [extended_row]}):
        assert server.send_request("POST", "/predict", body)[0] == 200


@pytest.mark.parametrize("depth", [200, 960, 5000, 200_000])
def test_post_routes_deeply_nested_json_returns_422(server, depth):
    nested = json.dumps(VALID_ROW)[:-1] + ', "document": ' + "[" * depth + "]" * depth + "}"
    for path in ("/extract", "/predict", "/api/verdicts"):
        for body in (nested, f'{{"rows": [{nested}]}}'):
            assert server.send_request("POST", path, body)[0] == 422


def test_verdicts_route_repetition_is_idempotent_and_conflict_is_disputed(server):
    body = {"fact": FACT_CODES[20], "verdict": "accepted"}
    first, repeated = (server.send_request("POST", "/api/verdicts", body)[1] for _ in range(2))
    assert first == repeated and not first["disputed"]
    _, second = server.send_request("POST", "/api/verdicts", body | {"verdict": "rejected"})
    assert second["disputed"]
    assert server.send_request("GET", "/api/facts?status=disputed")[1]["total"] == 1
    for response, expected in ((second, "accepted"), (first, None)):
        assert server.send_request("DELETE", f"/api/verdicts/{response['id']}")[0] == 204
        assert server.send_request("GET", f"/api/facts/{body['fact']}")[1]["verdict"] == expected


def test_routes_invalid_input_returns_specific_error(server):
    status, response = server.send_request(
        "POST", "/predict", {"rows": [VALID_ROW, VALID_ROW | {"text": "a1"}]}
    )
    assert status == 422 and response["detail"].startswith("Row 2: 't' has pos [7, 9]")
    assert server.send_request("GET", "/api/facts?limit=0")[0] == 422
    assert (
        server.send_request("POST", "/api/verdicts", {"fact": "f0", "verdict": "accepted"})[0]
        == 404
    )
    assert server.send_request("DELETE", "/api/verdicts/999")[0] == 404
    assert server.send_request("GET", "/report")[0] == 404


def test_extract_route_oversized_body_returns_413(server):
    assert server.send_request("POST", "/extract", content_length=str(2**20 + 1))[0] == 413
    assert server.send_request("POST", "/extract", iter([b" " * (2**20 + 1)]))[0] == 413


@pytest.mark.parametrize(
    "header",
    [
        {"origin": "http://site.example"},
        {"origin": "null"},
        {"sec_fetch_site": "same-site"},
        {"host": "site.example"},
        {"host": "127.0.0.1.site.example"},
    ],
)
def test_auth_foreign_origin_or_host_returns_403(server, header):
    verdict = {"fact": FACT_CODES[9], "verdict": "accepted"}
    assert server.send_request("GET", "/api/facts", **header)[0] == 403
    assert server.send_request("POST", "/api/verdicts", verdict, **header)[0] == 403
    assert server.send_request("GET", f"/api/facts/{FACT_CODES[9]}")[1]["verdict"] is None


def test_server_when_ready_reports_health_and_openapi(server):
    assert server.send_request("GET", "/health") == (200, {"status": "ok"})
    assert {"/extract", "/predict"} < server.send_request("GET", "/openapi.json")[1]["paths"].keys()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"host": "0.0.0.0"}, "FACTLOOM_TOKEN"),
        ({"host": "::"}, "FACTLOOM_TOKEN"),
        ({"host": "0.0.0.0", "token": ""}, "16 or more"),
        ({"host": ""}, "must be an IP address"),
        ({"port": 70000}, "from 0 to 65535"),
    ],
)
def test_serve_invalid_options_raise(tmp_path, options, message):
    with pytest.raises(factloom.FactloomError, match=message):
        factloom.serve(tmp_path, **options)


def test_server_without_model_serves_only_review(tmp_path):
    with pytest.raises(factloom.InputError, match=r"no model\.json"):
        factloom.serve(tmp_path, port=0)
    with start_server(write_run_directory(tmp_path)) as server:
        assert server.add_verdict(FACTS[0], "accepted")[0] == 201
        assert server.send_request("GET", f"/api/facts/{FACT_CODES[0]}/contributions") == (200, {})
        status, response = server.send_request("POST", "/extract", {"text": ""})
        assert status == 503 and "no model.json" in response["detail"]
        assert server.send_request("GET", "/health") == (503, {"detail": "The model did not load."})


def test_verdicts_from_two_servers_survive_kill(server, trained_model, tmp_path):
    directory = write_run_directory(tmp_path, trained_model)
    headers = {"authorization": f"Bearer {TOKEN}"}
    with (
        start_server(directory) as open_server,
        start_server(directory, FACTLOOM_TOKEN=TOKEN) as token_server,
    ):
        for path in ("/api/facts", "/report", "/api/queue"):
            assert token_server.send_request("GET", path)[0] == 401
        assert (
            token_server.send_request("POST", "/extract", {"text": ""}, authorization="Bearer é")[0]
            == 401
        )

        def submit_verdict(index):
            body = {"fact": FACT_CODES[index], "verdict": "accepted" if index % 3 else "rejected"}
            return (open_server, token_server)[index % 2].send_request(
                "POST", "/api/verdicts", body, **headers
            )[0]

        with ThreadPoolExecutor(8) as reviewers:
            assert set(reviewers.map(submit_verdict, range(60))) == {201}
        assert open_server.send_request("GET", "/api/summary")[1]["accepted"] == 40
        text = " ".join(fact["evidence"][0]["sentence"] for fact in FACTS[4:60])
        body = {"text": text, "threshold": 0}
        before, after = (
            set(map(get_fact_code, client.send_request("POST", "/extract", body)[1]["facts"]))
            for client in (server, open_server)
        )
        assert after == before - set(FACT_CODES[:60:3]) != before
        assert open_server.add_verdict(FACTS[60], "accepted")[0] == 201
        open_server.process.kill()
    assert len(factloom.export(directory, accepted=True)) == 41
