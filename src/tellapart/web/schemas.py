"""The shapes of the prediction API's answers, for its OpenAPI documentation."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from tellapart.core.dataset import Skipped


class Prediction(BaseModel):
    source: str = Field(description="The uploaded file's name")
    label: str = Field(description="Of several `labels`, the first, or empty if there is none")
    confidence: float = Field(description="The calibrated probability that the answer is right")
    verdict: Literal["accept", "review", "unfamiliar"]
    unfamiliarity: float = Field(description="Higher is stranger")
    labels: list[str] | None = Field(None, description="Only if an image may have several: likeliest first")
    probabilities: dict[str, float] | None = Field(None, description="Each label's; only beside `labels`")


class Predictions(BaseModel):
    predictions: list[Prediction]
    skipped: list[Skipped]


class Rival(BaseModel):
    label: str
    probability: float


class Explanation(Prediction):
    top: list[Rival] = Field(description="The answer, and then the runners-up")
    seen: str = Field(description="A data URL of the pixels that the model was given")
    heat_map: str = Field(description="A data URL of the image, red where the answer comes from")


class Line(BaseModel):
    text: str
    confidence: float
    box: tuple[int, int, int, int] = Field(description="Left, top, right and bottom, in pixels")


class Page(BaseModel):
    source: str
    lines: list[Line]


class Pages(BaseModel):
    pages: list[Page]
    skipped: list[Skipped]


class Health(BaseModel):
    status: Literal["ok"]
    version: str = Field(description="tellapart's")
    model: str
    recipe: str
    classes: list[str]
    multi_label: bool = Field(description="Whether an image may have several labels, or none")
    thresholds: dict[str, float] = Field(description="The probability from which a class is answered, if set")
    ink: bool = Field(description="Whether the model knows strokes on a plain ground, and so can read a page")


class Refusal(BaseModel):
    detail: str


REFUSALS: dict[int | str, dict[str, Any]] = {
    status: {"model": Refusal, "description": about}
    for status, about in {
        400: "The body is malformed, or holds too many files",
        401: "The server has a token, and it was not given",
        403: "The Host or the Origin is foreign",
        413: "The body is over the limit",
        422: "No file came, or none can be read",
    }.items()
}
