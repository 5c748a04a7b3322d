"""The model behind HTTP."""

import asyncio
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Annotated, Any

from allennlp_kd import __version__
from allennlp_kd.data.rows import Row
from allennlp_kd.errors import InputError
from allennlp_kd.model.trained import TrainedModel
from allennlp_kd.predict import requests
from allennlp_kd.predict.requests import DEEPEST, MOST_BYTES, MOST_ROWS, SHAPE, UPLOAD_SECONDS, Refusal
from allennlp_kd.tables.writing import json_bytes

MOST_WAITING = 20_000
LIMITS = (
    f"A request may hold {MOST_ROWS:,} rows and {MOST_BYTES // 2**20} MiB, be nested {DEEPEST} levels deep, and take "
    f"{UPLOAD_SECONDS} seconds to arrive. While {MOST_WAITING:,} rows are waiting, further requests get status 429."
)
JSON = "application/json"
CAUSES = {
    400: "Not JSON",
    408: "The upload stalled",
    413: "Too large",
    422: "A row cannot be read",
    429: "Too many rows are waiting",
}


class Batcher:
    """Requests that come while the model is busy are scored together next."""

    def __init__(self, model: TrainedModel) -> None:
        self.model = model
        self.waiting = 0
        self._queue: asyncio.Queue[tuple[Sequence[Row], asyncio.Future]] = asyncio.Queue()

    async def predict(self, rows: Sequence[Row]) -> list[dict[str, Any]]:
        """Waits for the rows' turn, and returns their predictions."""
        if self.waiting + len(rows) > MOST_WAITING:
            raise Refusal(429, f"{self.waiting:,} rows are waiting already. Send these again later.")
        self.waiting += len(rows)
        answer = asyncio.get_running_loop().create_future()
        self._queue.put_nowait((rows, answer))
        try:
            return await asyncio.shield(answer)
        finally:
            self.waiting -= len(rows)

    def _predictions(self, batch: Sequence[Sequence[Row]]) -> list[list[dict[str, Any]]]:
        logits, details = self.model.explained([row for rows in batch for row in rows if row.first])
        by_row = zip(self.model.probabilities(logits), details, strict=True)
        return [
            [self.model.describe(row, *(next(by_row) if row.first else (logits, None))) for row in rows]
            for rows in batch
        ]

    async def work(self) -> None:
        """Scores the waiting requests, until it is cancelled."""
        while True:
            batch = [await self._queue.get()]
            while not self._queue.empty() and sum(len(rows) for rows, _ in batch) < MOST_ROWS:
                batch.append(self._queue.get_nowait())
            try:
                found = await asyncio.to_thread(self._predictions, [rows for rows, _ in batch])
            # Whatever it is, these requests must hear of it, and later ones must still be served.
            except Exception as error:
                for _, answer in batch:
                    answer.set_exception(error)
            else:
                for (_, answer), predictions in zip(batch, found, strict=True):
                    answer.set_result(predictions)


def _responses(model: TrainedModel) -> dict[int | str, dict[str, Any]]:
    """Describes the answers of /predict for its documentation."""
    prediction: dict[str, Any] = {}
    for output in model.outputs:
        label = {"type": ["string", "null"]} if output.question.several else {"enum": [*output.labels, None]}
        kinds = {"label": label, "confidence": {"type": ["number", "null"]}, "probabilities": {"type": "object"}}
        prediction |= {output.prefix + name: kind for name, kind in kinds.items()}
    predictions = {"type": "array", "items": {"type": "object", "properties": prediction}}
    schema = {"type": "object", "required": ["predictions"], "properties": {"predictions": predictions}}
    success = {"description": "One prediction for each row, in order.", "content": {JSON: {"schema": schema}}}
    return {
        200: success,
        **{status: {"description": f"{cause}. `detail` says more."} for status, cause in CAUSES.items()},
    }


def _example(model: TrainedModel) -> dict[str, Any]:
    """Gives the documentation a request that this model answers."""
    first, second = model.layout.names
    row = {first: f"The {first}.", second: next(iter(model.card.targets), f"The {second}.")}
    return {"requestBody": {"content": {JSON: {"example": {"rows": [row]}}}}}


def application(model: TrainedModel) -> Any:
    """Returns the FastAPI application that serves `model`."""
    from fastapi import Body, FastAPI, Request, Response
    from fastapi.exceptions import RequestValidationError

    batcher = Batcher(model)

    @asynccontextmanager
    async def working(app: FastAPI) -> AsyncIterator[None]:
        worker = asyncio.create_task(batcher.work())
        yield
        worker.cancel()

    app = FastAPI(title="kd-run", version=__version__, description=LIMITS, lifespan=working)
    app.add_middleware(requests.LimitedUploads)
    request_model = requests.request_model()

    @app.get("/health")
    async def health() -> dict[str, Any]:
        by_question = {output.question.name: output.labels for output in model.outputs}
        labels = by_question if model.codebook.names_heads else model.spelt_labels
        return {"status": "ok", "labels": labels, "rows_waiting": batcher.waiting}

    @app.post("/predict", responses=_responses(model), openapi_extra=_example(model))
    async def predict(request: Annotated[request_model, Body()]) -> Response:  # type: ignore[valid-type]
        rows = requests.rows_of(request.rows, model.layout)  # type: ignore[attr-defined]
        predictions = await batcher.predict(rows)
        return Response(json_bytes({"predictions": predictions}), media_type=JSON)

    @app.exception_handler(Refusal)
    async def refused(request: Request, refusal: Refusal) -> Response:
        return refusal.response()

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        return requests.refusal_for(error.errors()).response()

    @app.exception_handler(400)
    async def undecodable(request: Request, error: Exception) -> Response:
        if isinstance(error.__cause__, RecursionError):
            return requests.too_deep().response()
        return Refusal(400, f"The body is not JSON: {error.__cause__}. {SHAPE}").response()

    return app


def _protocol() -> Any:
    """Returns uvicorn's HTTP protocol, changed to close a connection whose headers stall. Uvicorn has no such limit."""
    from uvicorn.protocols.http.h11_impl import H11Protocol

    class Protocol(H11Protocol):
        def connection_made(self, transport: Any) -> None:
            super().connection_made(transport)
            self._deadline = self.loop.call_later(requests.UPLOAD_SECONDS, self._close_if_idle)

        def on_response_complete(self) -> None:
            self._deadline.cancel()
            self._deadline = self.loop.call_later(requests.UPLOAD_SECONDS, self._close_if_idle)
            super().on_response_complete()

        def connection_lost(self, error: Any) -> None:
            self._deadline.cancel()
            super().connection_lost(error)

        def _close_if_idle(self) -> None:
            if self.cycle is None or self.cycle.response_complete:
                self.transport.close()

    return Protocol


def server_of(model: TrainedModel) -> Any:
    """Returns the uvicorn server of `model`, which is yet to be given a socket."""
    import uvicorn

    return uvicorn.Server(uvicorn.Config(application(model), http=_protocol(), log_level="warning"))


def serve(model: TrainedModel, host: str, port: int) -> None:
    """Answers requests until the process is stopped."""
    server = server_of(model)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise InputError(f"Can't listen on {host}, port {port}: {error}. Choose another --port or --host.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    print(f"Serving at {address}/predict, which {address}/docs describes. {LIMITS}", flush=True)
    server.run([listener])
