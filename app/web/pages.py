"""What the pages share: templates, safe headers, forms, and errors as pages."""

import time
from collections.abc import Awaitable, Callable, Coroutine
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

import orjson
from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.routing import APIRoute
from jinja2 import Environment, PackageLoader, StrictUndefined

from app.api.problems import EXPECTED, explain
from app.api.queries import Model, query_pairs, read_pairs
from app.charts.style import STYLE
from app.sidebar.explaining import span_in_words

HEADERS = {
    "Cache-Control": "private, no-store",
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def _figure(value: float | None, pattern: str = ",.0f") -> str:
    return "–" if value is None else format(value, pattern)


def _age(moment: str) -> str:
    return span_in_words(time.time() - datetime.fromisoformat(moment).timestamp())


def _ago(moment: str) -> str:
    age = _age(moment)
    return "just now" if age.startswith("0 ") else f"{age} ago"


templates = Environment(
    loader=PackageLoader("app.web"), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
templates.filters.update(figure=_figure, age=_age, ago=_ago)
templates.globals["chart_style"] = STYLE
templates.policies["json.dumps_kwargs"] = {}


class PageRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle: Callable[[Request], Awaitable[Response]] = super().get_route_handler()

        async def answer(request: Request) -> Response:
            try:
                response = await handle(request)
            except EXPECTED as error:
                response = _error_page(request, error)
            response.headers.update(HEADERS)
            return response

        return answer


def page_router(prefix: str = "") -> APIRouter:
    return APIRouter(prefix=prefix, route_class=PageRoute, include_in_schema=False)


def page(request: Request, template: str, status: int = 200, /, **values: Any) -> Response:
    shared = {
        "root": request.scope.get("root_path", ""),
        "path": own_path(request),
        "query": request.query_params,
        "visitor": getattr(request.state, "visitor", None),
        "is_generated": request.state.live.is_generated,
    }
    return HTMLResponse(templates.get_template(f"{template}.html").render(shared | values), status)


def redirect(request: Request, path: str, **query: str) -> Response:
    return RedirectResponse(request.scope.get("root_path", "") + path + (f"?{urlencode(query)}" if query else ""), 303)


def own_path(request: Request) -> str:
    return str(request.scope["path"].removeprefix(request.scope.get("root_path", "")))


async def form_pairs(request: Request) -> list[tuple[str, str]]:
    return query_pairs(await request.body())


async def read_form(request: Request, model: type[Model]) -> Model:
    """A blank field counts as left out, and so does an unknown one, such as the CSRF token."""
    pairs = await form_pairs(request) if request.method == "POST" else request.query_params.multi_items()
    return read_pairs(
        model, ((name, value.strip()) for name, value in pairs if value.strip() and name in model.model_fields)
    )


def message_of(error: Exception) -> tuple[int, str]:
    problem = orjson.loads(explain(error).body)
    return problem["status"], problem["detail"].removeprefix("item: ")


def comma_list(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]


def _error_page(request: Request, error: Exception) -> Response:
    status, message = message_of(error)
    if status == 401 and own_path(request) != "/sign-in":
        back = f"{own_path(request)}?{request.scope['query_string'].decode('latin-1')}".removesuffix("?")
        return redirect(request, "/sign-in", **({"next": back} if request.method == "GET" else {}))
    return page(request, "error", status, message=message)
