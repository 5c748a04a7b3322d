"""The model behind HTTP."""

import asyncio
import json
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

from allennlp_kd import __version__
from allennlp_kd.data.rows import Row
from allennlp_kd.errors import InputError
from allennlp_kd.metrics.calibration import probabilities_at
from allennlp_kd.runtime.model import TrainedModel
from allennlp_kd.tables.reading import record_of
from allennlp_kd.tables.writing import json_bytes

MOST_BYTES, MOST_ROWS, MOST_WAITING, DEEPEST = 2**22, 1000, 20_000, 20
LIMITS = (
    f"A request may hold {MOST_ROWS:,} rows and {MOST_BYTES // 2**20} MiB, and be nested {DEEPEST} levels deep. "
    f"While {MOST_WAITING:,} rows are waiting, further requests get status 429."
)
SHAPE = 'Send a JSON object such as {"rows": [{"text": "...", "target": "..."}]}.'


class Refusal(Exception):
    """A status and a message."""


class Batcher:
    """Requests that come while the model is busy are scored together next."""

    def __init__(self, model: TrainedModel) -> None:
        self.model, self.waiting = model, 0
        self._queue: asyncio.Queue[tuple[Sequence[Row], asyncio.Future]] = asyncio.Queue()

    async def predict(self, rows: Sequence[Row]) -> list[dict[str, Any]]:
        if self.waiting + len(rows) > MOST_WAITING:
            raise Refusal(429, f"{self.waiting:,} rows are waiting already. Send these again later.")
        self.waiting += len(rows)
        self._queue.put_nowait((rows, answer := asyncio.get_running_loop().create_future()))
        try:
            return await asyncio.shield(answer)
        finally:
            self.waiting -= len(rows)

    def _predictions(self, requests: Sequence[Sequence[Row]]) -> list[list[dict[str, Any]]]:
        logits, evidence = self.model.explained([row for rows in requests for row in rows if row.first])
        answers = zip(probabilities_at(logits, self.model.temperature), evidence, strict=True)
        return [
            [self.model.describe(row, *(next(answers) if row.first else (logits, None))) for row in rows]
            for rows in requests
        ]

    async def work(self) -> None:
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


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(DEEPEST):
        holders = (own.values() if isinstance(own, dict) else own for own in level if isinstance(own, (dict, list)))
        level = [item for holder in holders for item in holder]
    return bool(level)


def rows_in(body: bytes, model: TrainedModel) -> list[Row]:
    try:
        if _is_too_deep(request := json.loads(body)):
            raise RecursionError
    except RecursionError:
        raise Refusal(400, f"The body is nested more than {DEEPEST} levels deep. {SHAPE}") from None
    except ValueError as error:
        raise Refusal(400, f"The body is not JSON: {error}. {SHAPE}") from None
    if not (isinstance(request, dict) and isinstance(rows := request.get("rows"), list)):
        raise Refusal(422, f"The body has no list of rows. {SHAPE}")
    if len(rows) > MOST_ROWS:
        raise Refusal(413, f"There are {len(rows):,} rows. Send at most {MOST_ROWS:,} in one request.")
    layout = replace(model.layout, allow_blank=True)
    try:
        return [layout.row(record_of(row, layout.names, i), f"row {i}") for i, row in enumerate(rows)]
    except InputError as error:
        raise Refusal(422, str(error)) from None


def _documentation(model: TrainedModel) -> dict[str, Any]:
    def holding(name: str, properties: dict[str, Any], **more: Any) -> dict[str, Any]:
        items = {"type": "array", "maxItems": MOST_ROWS, "items": {"type": "object", "properties": properties}}
        schema = {"type": "object", "required": [name], "properties": {name: items}}
        return {"content": {"application/json": {"schema": schema, **more}}}

    first, second = model.layout.names
    row = {first: {"type": "string"}, second: {}, "id": {"description": "Is given back as it came."}}
    example = {"rows": [{first: f"The {first}.", second: next(iter(model.card.targets), f"The {second}.")}]}
    prediction = {
        "label": {"enum": [*model.spelt_labels, None]},
        "confidence": {"type": ["number", "null"]},
        "probabilities": {"type": "object"},
    }
    causes = {"400": "Not JSON", "413": "Too large", "422": "A row cannot be read", "429": "Too many rows are waiting"}
    responses = {status: {"description": f"{cause}. `detail` says more."} for status, cause in causes.items()}
    responses["200"] = {"description": "One prediction for each row, in order."} | holding("predictions", prediction)
    return {"requestBody": {"required": True} | holding("rows", row, example=example), "responses": responses}


def application(model: TrainedModel) -> Any:
    from fastapi import FastAPI, Request, Response
    from starlette.requests import ClientDisconnect

    batcher = Batcher(model)

    @asynccontextmanager
    async def working(app: FastAPI) -> AsyncIterator[None]:
        worker = asyncio.create_task(batcher.work())
        yield
        worker.cancel()

    app = FastAPI(title="kd-run", version=__version__, description=LIMITS, lifespan=working)

    @app.get("/health")
    async def health() -> dict[str, Any]:
        return {"status": "ok", "labels": model.spelt_labels, "rows_waiting": batcher.waiting}

    @app.post("/predict", openapi_extra=_documentation(model))
    async def predict(request: Request) -> Response:
        body, status = bytearray(), 200
        try:
            async for piece in request.stream():
                body += piece
                if len(body) > MOST_BYTES:
                    raise Refusal(413, f"The body is larger than {MOST_BYTES // 2**20} MiB. Send fewer rows at once.")
            answer = {"predictions": await batcher.predict(rows_in(bytes(body), model))}
        except Refusal as refusal:
            status, answer = refusal.args[0], {"detail": refusal.args[1]}
        except ClientDisconnect:
            return Response(status_code=400)
        return Response(json_bytes(answer), status, media_type="application/json")

    return app


def serve(model: TrainedModel, host: str, port: int) -> None:
    import uvicorn

    server = uvicorn.Server(uvicorn.Config(application(model), log_level="warning"))
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise InputError(f"Can't listen on {host}, port {port}: {error}. Choose another --port or --host.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    print(f"Serving at {address}/predict, which {address}/docs describes. {LIMITS}", flush=True)
    server.run([listener])
