"""Deleting a run or a service on request."""

from collections.abc import Callable

from fastapi import APIRouter, HTTPException

from mast_collector.store.database import Database
from mast_collector.store.deletion import Deleter
from mast_collector.web.replies import ANY_TEXT


def deletion_routes(database: Database, count: Callable[[str, int], None]) -> APIRouter:
    router = APIRouter()
    deleter = Deleter(database)

    def reply(deleted: int) -> dict[str, int]:
        count("request", deleted)
        deleter.erase()  # what a reader holds up is erased in the background
        return {"deleted": deleted}

    @router.delete(f"/api/v1/runs/{{run_id:{ANY_TEXT}}}")
    def delete_run(run_id: str) -> dict[str, int]:
        if not deleter.delete_run(run_id):
            raise HTTPException(404, "no such run")
        return reply(1)

    @router.delete(f"/api/v1/services/{{service:{ANY_TEXT}}}")
    def delete_service(service: str) -> dict[str, int]:
        if (deleted := deleter.delete_service(service)) is None:
            raise HTTPException(404, "no such service")
        return reply(deleted)

    return router
