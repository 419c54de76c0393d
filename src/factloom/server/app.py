"""The FastAPI application. The docstrings of its routes are the OpenAPI descriptions."""

import json
from collections.abc import Iterable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, Literal

import orjson
from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request
from fastapi import Path as PathParameter
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.routing import compile_path

from factloom.api.inference import load
from factloom.config.schema import FACT_THRESHOLD
from factloom.errors import FactloomError, InputError
from factloom.inference.explanation import compute_contributions
from factloom.inference.extractor import Extractor
from factloom.inference.predictor import Predictor
from factloom.inference.stages import predict_bags
from factloom.io.datasets.instances import Instance, build_bags
from factloom.io.datasets.opennre import parse_opennre_record
from factloom.io.files import parse_json
from factloom.io.results import REPORT_FILE
from factloom.model.model import Model
from factloom.reporting.html import TEMPLATE_DIRECTORY
from factloom.review.service import ReviewService
from factloom.server.auth import AuthMiddleware
from factloom.server.batcher import RequestBatcher
from factloom.server.schemas import (
    ExtractRequest,
    PredictRequest,
    ReviewerId,
    SearchQuery,
    VerdictRequest,
)
from factloom.utils.progress import log

PAGE_DIRECTORY = Path(__file__).parent / "page"
MAX_BODY_BYTES = 1 << 20
INFERENCE_ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    413: {"description": "The body exceeds 1 MiB"},
    503: {"description": "Too many requests are pending"},
}


class OrjsonResponse(JSONResponse):
    def render(self, content: Any) -> bytes:
        return orjson.dumps(content, option=orjson.OPT_NON_STR_KEYS)


def create_app(directory: Path, token: str | None = None) -> FastAPI:
    """Create the application for the run or model in `directory`."""
    review = ReviewService(directory)
    app = FastAPI(
        title="factloom",
        version=version("factloom"),
        max_body_size=MAX_BODY_BYTES,
        docs_url=None,  # FastAPI's documentation pages load their scripts from other hosts.
        redoc_url=None,
        exception_handlers={
            RequestValidationError: _handle_validation_error,
            400: _handle_parse_error,
            FactloomError: _handle_factloom_error,
        },
    )
    app.add_middleware(AuthMiddleware, token=token)
    dependencies = [Depends(_check_query_parameters)]
    try:
        router = _build_inference_router(load(directory), review)
        app.include_router(router, dependencies=dependencies)
    except InputError as error:
        if not len(review.pool.facts):
            raise
        log.warning("The model did not load, so only the review is available. %s", error)
        app.include_router(_build_unavailable_router(error))
    app.include_router(_build_review_router(review), prefix="/api", dependencies=dependencies)
    app.include_router(_build_page_router(directory), include_in_schema=False)
    app.mount("/static", StaticFiles(directory=PAGE_DIRECTORY))
    return app


def _build_inference_router(model: Model, review: ReviewService) -> APIRouter:
    router, extractor = APIRouter(), Extractor(model)

    def extract_records(texts: list[str], threshold: float) -> list[Any]:
        return [table.to_pylist() for table in extractor.extract(texts, threshold)]

    batcher = RequestBatcher(extract_records)

    @router.get("/health")
    async def get_health() -> dict[str, str]:
        """Responds once the model is loaded, regardless of the server's load."""
        return {"status": "ok"}

    @router.post("/extract", responses=INFERENCE_ERROR_RESPONSES)
    async def extract_facts(body: ExtractRequest) -> OrjsonResponse:
        """Returns the facts that the text states and the graph lacks, except rejected ones. The
        response has `facts` for one text, or `results` with the `facts` of each text of a batch."""
        texts = [body.text or ""] if body.texts is None else body.texts
        results = [{"facts": facts} for facts in await batcher.extract_facts(texts, body.threshold)]
        return OrjsonResponse(results[0] if body.texts is None else {"results": results})

    @router.post("/predict", responses=INFERENCE_ERROR_RESPONSES)
    async def predict_relations(body: PredictRequest) -> OrjsonResponse:
        """Returns `predictions`: the `score` and `probability` of each relation for each pair."""

        def score_rows() -> OrjsonResponse:
            bags = build_bags(_parse_rows(body.get_records()))
            predictions = predict_bags(Predictor(model), bags, body.threshold)
            return OrjsonResponse({"predictions": predictions.to_pylist()})

        return await batcher.run_task(score_rows)

    @router.get("/api/facts/{code}/contributions")
    async def get_contributions(code: str) -> OrjsonResponse:
        """Returns the fact's score after each kind of background is added to its sentences."""
        _check_fact_exists(review, code)
        fact = review.get_record(code)
        return OrjsonResponse(await batcher.run_task(lambda: compute_contributions(model, fact)))

    return router


def _build_unavailable_router(load_error: InputError) -> APIRouter:
    """Return the replacement for the inference routes if the model failed to load."""
    router = APIRouter(include_in_schema=False)

    @router.get("/health")
    def get_health() -> None:
        # This route is public, so it omits `load_error`, which contains a path.
        raise HTTPException(503, "The model did not load.")

    @router.post("/extract")
    @router.post("/predict")
    def reject_request() -> None:
        raise HTTPException(503, str(load_error))

    @router.get("/api/facts/{code}/contributions")
    def get_contributions() -> OrjsonResponse:
        return OrjsonResponse({})

    return router


def _build_review_router(review: ReviewService) -> APIRouter:
    router = APIRouter()

    @router.get("/summary")
    def get_summary(
        threshold: Annotated[float, Query(ge=0, le=1)] = FACT_THRESHOLD,
    ) -> OrjsonResponse:
        """Returns the verdict counts, the estimated precision at `threshold`, and manual P@N."""
        return OrjsonResponse(review.get_summary(threshold))

    @router.get("/relations")
    def list_relations() -> OrjsonResponse:
        """Returns the relations that have facts."""
        return OrjsonResponse(review.list_relations())

    @router.get("/facts")
    def search_facts(query: Annotated[SearchQuery, Query()]) -> OrjsonResponse:
        """Returns the `total` of matching facts and one page of them, by descending probability."""
        return OrjsonResponse(review.search_facts(**query.model_dump()))

    @router.get("/facts/{code}")
    def get_fact(code: str) -> OrjsonResponse:
        """Returns one fact, with its verdict and its probability after all verdicts."""
        _check_fact_exists(review, code)
        return OrjsonResponse(review.get_fact(code))

    @router.get("/queue")
    def get_queue(
        order: Literal["worth", "top"] = "worth",
        count: Annotated[int, Query(ge=1, le=500)] = 10,
        seed: Annotated[int, Query(ge=0)] = 0,
    ) -> OrjsonResponse:
        """Returns facts to judge: a sample of the most informative ones if `order` is `worth`,
        or the model's highest-ranked ones if it is `top`."""
        return OrjsonResponse(review.get_queue(count, order == "top", seed))

    @router.get("/verdicts")
    def list_verdicts(reviewer: Annotated[ReviewerId, Query()] = "") -> OrjsonResponse:
        """Returns one reviewer's verdicts, oldest first, and whether each is `disputed`."""
        return OrjsonResponse(review.list_verdicts(reviewer))

    @router.post("/verdicts", status_code=201)
    def add_verdict(body: VerdictRequest) -> dict[str, int | bool]:
        """Responds once the verdict is on disk, with its `id` and whether reviewers now disagree
        on the fact (`disputed`). The request is idempotent."""
        _check_fact_exists(review, body.fact)
        verdict_id = review.add_verdict(body.fact, body.verdict, body.reviewer, body.picked)
        return {"id": verdict_id, "disputed": bool(review.log.read_history(body.fact).disputed)}

    @router.delete("/verdicts/{id}", status_code=204)
    def delete_verdict(id: Annotated[int, PathParameter(ge=1, lt=2**63)]) -> None:
        """Deletes one verdict, which restores the previous verdict on that fact."""
        if not review.log.delete_verdict(id):
            raise HTTPException(404, f"There is no verdict with the id {id}.")

    return router


def _build_page_router(directory: Path) -> APIRouter:
    router = APIRouter()

    @router.get("/")
    @router.get("/docs")
    def get_page() -> FileResponse:
        return FileResponse(PAGE_DIRECTORY / "index.html")

    @router.get("/static/theme.css")
    def get_theme() -> FileResponse:
        return FileResponse(TEMPLATE_DIRECTORY / "theme.css")

    @router.get("/report")
    def get_report() -> FileResponse:
        if not (directory / REPORT_FILE).is_file():
            raise HTTPException(404, f"This directory has no {REPORT_FILE}. A new run writes one.")
        return FileResponse(directory / REPORT_FILE)

    return router


def _parse_rows(records: Iterable[dict[str, Any]]) -> Iterator[Instance]:
    """Validate `records` like the lines of an OpenNRE file. An invalid one raises status 422."""
    for row_number, record in enumerate(records, 1):
        try:
            # Unlike FastAPI's JSON parser, `parse_json` rejects lone surrogates, NaN and infinity.
            yield parse_opennre_record(parse_json(json.dumps(record)), has_labels=False)
        except ValueError as error:
            raise HTTPException(422, f"Row {row_number}: {error}") from None


def _check_fact_exists(review: ReviewService, code: str) -> None:
    if code not in review.pool.row_by_code:
        raise HTTPException(404, f"This run has no fact with the code {code!r:.60}.")


async def _check_query_parameters(request: Request) -> None:
    """Reject a query parameter that the route's OpenAPI description does not list."""
    if not request.query_params:
        return
    valid_names = {
        parameter["name"]
        for template, operations in request.app.openapi()["paths"].items()
        if compile_path(template)[0].match(request.scope["path"])
        for parameter in operations.get(request.method.lower(), {}).get("parameters", ())
        if parameter["in"] == "query"
    }
    detail = {"msg": "Unknown query parameter", "type": "extra_forbidden"}
    if unknown_names := [name for name in request.query_params if name not in valid_names]:
        raise RequestValidationError([detail | {"loc": ("query", name)} for name in unknown_names])


async def _handle_validation_error(
    request: Request, error: RequestValidationError
) -> OrjsonResponse:
    """Omit the input, which FastAPI would echo although it may not be serializable as JSON."""
    details = [{key: detail[key] for key in ("loc", "msg", "type")} for detail in error.errors()]
    return OrjsonResponse({"detail": details}, 422)


async def _handle_parse_error(request: Request, error: HTTPException) -> OrjsonResponse:
    return OrjsonResponse({"detail": "The body cannot be parsed. Send JSON encoded as UTF-8."}, 422)


async def _handle_factloom_error(request: Request, error: FactloomError) -> OrjsonResponse:
    return OrjsonResponse({"detail": str(error)}, 500)
