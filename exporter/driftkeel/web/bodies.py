"""Request bodies of bounded size, and refusals as JSON."""

from typing import TypeVar

from flask import abort, request
from flask.typing import ResponseReturnValue
from pydantic import BaseModel, ValidationError
from werkzeug.exceptions import HTTPException

M = TypeVar("M", bound=BaseModel)


def body(most: int) -> bytes:
    if (request.content_length or 0) > most:
        abort(413, f"the body may be at most {most:,} bytes")
    return request.get_data(cache=False)


def parsed(kind: type[M], most: int) -> M:
    try:
        return kind.model_validate_json(body(most))
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        abort(400, f"{'.'.join(map(str, first['loc']))[:100] or 'the body'}: {first['msg']}")


def refusal(error: HTTPException) -> ResponseReturnValue:
    headers = {name: value for name, value in error.get_headers() if name != "Content-Type"}
    if error.code == 401:
        headers.setdefault("WWW-Authenticate", "Bearer")
    return {"error": error.description}, error.code or 500, headers
