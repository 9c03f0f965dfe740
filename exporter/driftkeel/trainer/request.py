"""What a pipeline reads of a retrain request."""

from pydantic import AwareDatetime, BaseModel, Field


class Span(BaseModel):
    start: AwareDatetime
    end: AwareDatetime

    @property
    def seconds(self) -> tuple[float, float]:
        return self.start.timestamp(), self.end.timestamp()


class RetrainRequest(BaseModel):
    id: str = Field(min_length=1, max_length=200)
    model: str
    version: str | None = None
    reason: str = "drift"
    remedy: str = "retrain"
    train_window: Span
    left_out: list[Span] = []
