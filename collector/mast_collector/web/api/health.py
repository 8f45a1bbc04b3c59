"""Health, readiness and metrics."""

from fastapi import APIRouter, HTTPException, Request, Response
from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder

from mast_collector.ingest.admission import Admission
from mast_collector.ingest.pipeline import Pipeline
from mast_collector.ingest.refusals import RefusalError
from mast_collector.store.database import Database
from mast_collector.store.spans import analysed_up_to


def health_routes(
    database: Database, admission: Admission, pipeline: Pipeline, registry: CollectorRegistry
) -> APIRouter:
    router = APIRouter()

    @router.head("/healthz", include_in_schema=False)
    @router.get("/healthz")
    async def healthz() -> dict[str, str]:
        return {"status": "ok"}

    @router.head("/readyz", include_in_schema=False)
    @router.get("/readyz")
    def readyz() -> dict[str, str]:
        with database.read() as connection:
            analysed_up_to(connection)
        try:
            admission.check_store()
        except RefusalError as refusal:
            raise HTTPException(503, str(refusal)) from refusal
        if not pipeline.is_ready():
            raise HTTPException(503, "not taking spans")
        return {"status": "ready"}

    @router.get("/metrics", response_class=Response)
    def metrics(request: Request) -> Response:
        encode, content_type = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(registry), headers={"content-type": content_type})

    return router
