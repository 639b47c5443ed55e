"""FastMCP servers, on the listening socket that is file descriptor 3.

The first argument names a function of this file, which gets the others.
"""

import socket
import sys
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Literal

import httpx2
import uvicorn
from fastmcp import Context, FastMCP
from fastmcp.server.auth import OAuthProxy
from fastmcp.server.auth.providers.jwt import StaticTokenVerifier
from fastmcp.server.dependencies import get_access_token, get_http_request
from fastmcp.server.middleware import Middleware as Hooks
from fastmcp.utilities.types import Image
from pydantic import BaseModel, EmailStr, Field, WithJsonSchema
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.routing import Mount


class Tally(Hooks):
    """Counts the calls that arrive, valid or not, other than those that ask for the count."""

    calls = 0

    async def on_call_tool(self, context, call_next):
        self.calls += context.message.name != "tally"
        return await call_next(context)


def counted(server: FastMCP) -> FastMCP:
    hooks = Tally()
    server.add_middleware(hooks)
    server.tool(lambda: str(hooks.calls), name="tally")
    return server


class Person(BaseModel):
    name: Annotated[str, Field(pattern=r"^\w+$")]
    born: date | None = None
    email: EmailStr | None = None
    reports: list["Person"] = []


class Badge(BaseModel):
    """Has no pattern, since the TypeScript clients read one as ASCII and would refuse the result themselves."""

    name: str
    born: date | None


class Cat(BaseModel):
    kind: Literal["cat"]


class Dog(BaseModel):
    kind: Literal["dog"]
    tricks: set[str]


def directory(**options) -> FastMCP:
    server = counted(FastMCP("directory", instructions="Finds people.", **options))

    @server.tool
    async def enrol(person: Person, context: Context) -> Badge:
        """Enrols a person."""
        await context.report_progress(1, 2)
        return Badge(name=person.name, born=person.born)

    @server.tool
    def search(limit: int = 10, deep: bool = False, tags: list[str] | None = None) -> str:
        return f"limit={limit!r} deep={deep!r} tags={tags!r}"

    @server.tool
    def annotate(note: Annotated[str | None, WithJsonSchema({"type": "string", "nullable": True})]) -> str:
        return f"note={note!r}"

    @server.tool
    def adopt(pet: Annotated[Cat | Dog, Field(discriminator="kind")], where: tuple[float, float]) -> list[str]:
        return [pet.kind, repr(where)]

    @server.tool
    def pay(
        amount: Annotated[Decimal, Field(max_digits=6, decimal_places=2)],
        currency: Annotated[str, Field(pattern=r"(?i)\A(?P<code>[[:alpha:]]{3})\z")],
        due: datetime,
    ) -> str:
        return f"{amount} {currency} by {due}"

    @server.tool
    def portrait() -> Image:
        return Image(data=b"\x89PNG", format="png")

    @server.tool
    def fail() -> Person:
        raise ValueError("out of order")

    @server.tool
    def scheme() -> str:
        return get_http_request().url.scheme

    @server.tool
    def whoami() -> str:
        return get_access_token().claims["sub"]

    @server.prompt
    def greet() -> str:
        return "Say hello."

    @server.resource("people://{name}")
    def person(name: str) -> str:
        return f"{name}’s page"

    return server


def plain() -> Starlette:
    return directory().http_app()


def mounted() -> Starlette:
    app = directory().http_app(path="/")
    return Starlette(routes=[Mount("/mcp", app=app)], lifespan=app.lifespan)


def shared_with(origin: str) -> Starlette:
    cors = Middleware(
        CORSMiddleware, allow_origins=[origin], allow_methods=["*"], allow_headers=["*"], expose_headers=["mcp-session-id"]
    )
    return directory().http_app(middleware=[cors], json_response=True)


def oauth(public_url: str, provider: str) -> Starlette:
    auth = OAuthProxy(
        upstream_authorization_endpoint=provider + "/authorize",
        upstream_token_endpoint=provider + "/token",
        upstream_client_id="directory",
        upstream_client_secret="a secret that only the tests know",
        token_verifier=StaticTokenVerifier({"token-of-ann": {"client_id": "directory", "sub": "ann"}}),
        base_url=public_url,
        jwt_signing_key=b"k" * 32,
        enable_cimd=False,
    )
    return directory(auth=auth).http_app()


def openapi() -> Starlette:
    order = {
        "type": "object",
        "required": ["id"],
        "properties": {
            "id": {"type": "integer", "format": "int64", "minimum": 0, "exclusiveMinimum": True},
            "note": {"type": "string", "nullable": True, "example": "fragile"},
            "state": {"type": "string", "nullable": True, "enum": ["open", "sent", None]},
            # The API sends a string.
            "placed": {"type": "object"},
        },
    }
    content = {"application/json": {"schema": {"$ref": "#/components/schemas/Order"}}}
    responses = {"200": {"description": "The order.", "content": content}}
    number = {"name": "id", "in": "path", "required": True, "schema": {"type": "integer"}}
    description = {
        "openapi": "3.0.3",
        "info": {"title": "Orders", "version": "1"},
        "components": {"schemas": {"Order": order}},
        "paths": {
            "/orders": {"post": {"operationId": "place", "requestBody": {"content": content}, "responses": responses}},
            "/orders/{id}": {"get": {"operationId": "order", "parameters": [number], "responses": responses}},
        },
    }
    orders = {"/orders/1": {"id": 1, "note": None, "state": None}, "/orders/2": {"id": 2, "placed": "2027-01-01"}}

    def api(request: httpx2.Request) -> httpx2.Response:
        if request.method == "POST":
            return httpx2.Response(200, content=request.content, headers={"content-type": "application/json"})
        found = orders.get(request.url.path)
        return httpx2.Response(200 if found else 404, json=found)

    client = httpx2.AsyncClient(base_url="http://orders.test", transport=httpx2.MockTransport(api))
    return counted(FastMCP.from_openapi(description, client)).http_app()


app = globals()[sys.argv[1]](*sys.argv[2:])
uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([socket.socket(fileno=3)])
