"""Marks, mutes, precision and labels as JSON. The pages' buttons call these routes too."""

from typing import Annotated

import msgspec
from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import BaseModel

from mast_collector.store.database import Database
from mast_collector.store.runs import result_of
from mast_collector.triage import marks, mutes
from mast_collector.triage.filters import ByService
from mast_collector.web.replies import json_reply
from mast_monitor.findings import RunResult

_LABEL_KEYS = ("id", "modes", "unsure", "success")


class _Change(BaseModel, strict=True, extra="forbid"):
    """Ids travel in the body, as they may be any text."""


class FindingMark(_Change):
    run_id: str
    finding_id: str
    right: bool | None


class Outcome(_Change):
    run_id: str
    failed: bool


class MuteSwitch(_Change):
    service: str
    signature: str
    muted: bool
    finding_id: str | None = None


def change_routes(database: Database) -> APIRouter:
    router = APIRouter(prefix="/api/v1")

    def stored_run(run_id: str) -> RunResult:
        with database.read() as connection:
            if run := result_of(connection, run_id):
                return run
        raise HTTPException(404, "no such run")

    @router.put("/marks", status_code=204)
    def mark_finding(mark: FindingMark) -> None:
        run = stored_run(mark.run_id)
        finding = next((one for one in run.findings if one.id == mark.finding_id), None)
        if finding:
            marks.mark_finding(database, run, finding, mark.right)
        elif mark.right is not None or not marks.take_back(database, run, mark.finding_id):
            raise HTTPException(404, "the run has no such finding")

    @router.put("/outcomes", status_code=204)
    def mark_failed(outcome: Outcome) -> None:
        marks.mark_failed(database, stored_run(outcome.run_id), outcome.failed)

    @router.put("/mutes", status_code=204)
    def set_mute(switch: MuteSwitch) -> None:
        if not switch.muted:
            mutes.unmute(database, switch.service, switch.signature)
        elif not mutes.mute(database, switch.service, switch.signature, switch.finding_id):
            raise HTTPException(404, "the service has no finding with this signature")

    return router


def report_routes(database: Database) -> APIRouter:
    router = APIRouter(prefix="/api/v1")

    @router.get("/mutes")
    def list_mutes() -> Response:
        with database.read() as connection:
            return json_reply({"mutes": mutes.all_mutes(connection)})

    @router.get("/precision")
    def precision(wanted: Annotated[ByService, Query()]) -> Response:
        with database.read() as connection:
            return json_reply({"detectors": marks.precision_by_detector(connection, wanted.service)})

    @router.get("/labels", response_class=Response)
    def export_labels(wanted: Annotated[ByService, Query()]) -> Response:
        with database.read() as connection:
            labels = marks.labels(connection, wanted.service)
        lines = msgspec.json.Encoder().encode_lines({key: getattr(one, key) for key in _LABEL_KEYS} for one in labels)
        headers = {"Content-Disposition": 'attachment; filename="labels.jsonl"'}
        return Response(lines, media_type="application/x-ndjson", headers=headers)

    return router
