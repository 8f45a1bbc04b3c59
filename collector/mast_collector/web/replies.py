"""What the routes share: JSON and OTLP replies, refusals, and ids in paths."""

import msgspec
from fastapi import Request, Response
from google.protobuf import json_format
from google.protobuf.message import Message
from google.rpc.status_pb2 import Status
from starlette.convertors import PathConvertor, register_url_convertor

from mast_collector.ingest.refusals import RETRY_AFTER_SECONDS, RefusalError
from mast_monitor.inputs.otlp.decode import Encoding

ANY_TEXT = "any_text"
OTLP_PATHS = ("/v1/traces", "/v1/logs", "/v1/metrics")
ENCODINGS: dict[str, Encoding] = {"application/x-protobuf": "protobuf", "application/json": "json"}
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    503: {"Retry-After": str(RETRY_AFTER_SECONDS)},
}


class _AnyText(PathConvertor):
    regex = "(?s:.+)"  # an id may hold slashes and line breaks


register_url_convertor(ANY_TEXT, _AnyText())


def json_reply(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type="application/json")


def encoding_of(request: Request) -> Encoding | None:
    return ENCODINGS.get(request.headers.get("content-type", "").partition(";")[0].strip().lower())


def otlp_reply(message: Message, encoding: Encoding | None, status: int = 200) -> Response:
    if encoding == "protobuf":
        return Response(message.SerializeToString(), status, media_type="application/x-protobuf")
    return Response(json_format.MessageToJson(message, indent=None), status, media_type="application/json")


def refusal_reply(request: Request, refusal: RefusalError) -> Response:
    if request.scope["path"] in OTLP_PATHS:
        reply = otlp_reply(Status(message=str(refusal)), encoding_of(request), refusal.status)
    else:
        reply = json_reply({"detail": str(refusal)}, refusal.status)
    reply.headers.update(_HEADERS.get(refusal.status, {}))
    return reply
