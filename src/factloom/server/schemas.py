"""The schemas of request bodies and query parameters."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from factloom.config.schema import FACT_THRESHOLD
from factloom.review.service import Status, Verdict

# A length constraint makes pydantic validate the string as Unicode, which rejects lone surrogates.
UnicodeText = Annotated[str, Field(min_length=0)]
Probability = Annotated[float, Field(ge=0, le=1)]
ReviewerId = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.@-]{0,64}$")]

MAX_DEPTH = 100  # of the JSON arrays and objects in a row
EXAMPLE_ROW: dict[str, Any] = {
    "text": "Ada was born in London.",
    "h": {"pos": [0, 3]},
    "t": {"id": "Q84", "pos": [16, 22]},
}


class ExtractRequest(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        json_schema_extra={"examples": [{"text": "Marie Curie was born in Warsaw."}]},
    )

    text: UnicodeText | None = Field(None, description="One text, with any number of sentences.")
    texts: list[UnicodeText] | None = Field(None, description="A batch, instead of `text`.")
    threshold: Probability = Field(FACT_THRESHOLD, description="The minimum probability.")

    @model_validator(mode="after")
    def _check_exclusive_fields(self) -> Self:
        if (self.text is None) == (self.texts is None):
            raise ValueError("exactly one of `text` and `texts` is required")
        return self


class PredictRequest(BaseModel):
    model_config = ConfigDict(
        extra="allow",  # The body may be a single row instead of an object with `rows`.
        json_schema_extra={"examples": [{"rows": [EXAMPLE_ROW]}]},
    )

    rows: list[dict[str, Any]] | None = Field(
        None, description="Rows in OpenNRE's format. The rows of one entity pair form a bag."
    )
    threshold: Probability = Field(
        0, description="Omit predictions whose score and probability are both below this."
    )

    @model_validator(mode="after")
    def _check_structure(self) -> Self:
        if self.rows is not None and self.model_extra:
            raise ValueError(f"unknown key {next(iter(self.model_extra))!r:.60} next to `rows`")
        containers: list[Any] = self.get_records()
        for _ in range(MAX_DEPTH):
            containers = [
                child
                for parent in containers
                for child in (parent.values() if isinstance(parent, dict) else parent)
                if isinstance(child, dict | list)
            ]
            if not containers:
                return self
        raise ValueError(f"a row is nested more than {MAX_DEPTH} levels deep")

    def get_records(self) -> list[dict[str, Any]]:
        return [self.model_extra or {}] if self.rows is None else self.rows


class SearchQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    entity: str = Field("", max_length=500, description="An entity id, or a substring of a name.")
    relation: str = Field("", description="A relation id.")
    least: Probability = Field(0, description="The minimum probability.")
    most: Probability = Field(1, description="The maximum probability.")
    status: Status | None = Field(
        None, description="unjudged, accepted, rejected, skipped or disputed."
    )
    offset: int = Field(0, ge=0, description="The number of matching facts to skip.")
    limit: int = Field(50, ge=1, le=500, description="The maximum number of facts to return.")


class VerdictRequest(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        json_schema_extra={"examples": [{"fact": "f0123456789abcdef", "verdict": "accepted"}]},
    )

    fact: UnicodeText = Field(description="The fact's code.")
    verdict: Verdict = Field(description="accepted, rejected or skipped.")
    reviewer: ReviewerId = Field("", description="An id that identifies this client.")
    picked: bool = Field(False, description="True if a user, not the queue, selected the fact.")
