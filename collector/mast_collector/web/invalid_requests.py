"""Says what is wrong with a request's parameters or body: in JSON to a program, on a page to a person."""

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError

from mast_collector.web.pages.formats import clip
from mast_collector.web.pages.rendering import render
from mast_collector.web.replies import json_reply

_MOST_NAMED = 10


async def invalid_request(request: Request, error: RequestValidationError) -> Response:
    # Without the input itself, which may be huge or not even text.
    faults = [{key: one[key] for key in ("loc", "msg", "type")} for one in error.errors()]
    in_query = [one for one in faults if one["loc"][0] == "query" and len(one["loc"]) > 1][:_MOST_NAMED]
    unknown = [clip(one["loc"][1], 60) for one in in_query if one["type"] == "extra_forbidden"]
    complaint = f"unknown filter: {', '.join(unknown)}" if unknown else None
    if request.scope["path"].startswith(("/api/", "/v1/")):
        return json_reply({"detail": complaint}, 400) if complaint else json_reply({"detail": faults}, 422)
    complaint = complaint or "; ".join(f"{one['loc'][1]}: {one['msg']}" for one in in_query)
    return render("bad_filter.html", request, 400, complaint=complaint, path=request.scope["path"])
