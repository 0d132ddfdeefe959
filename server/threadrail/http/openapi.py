"""Describes the public endpoints from the types that serve them."""

import inspect
from collections.abc import Iterable
from typing import Any

import msgspec
from starlette.responses import Response

from threadrail.http.endpoints import PATH_PARAMETER, Blocked, Endpoint

Json = dict[str, Any]


def describe(endpoints: Iterable[Endpoint], version: str) -> Json:
    components: Json = {}

    def schema(kind: Any) -> Json:
        (reference,), found = msgspec.json.schema_components([kind], ref_template="#/components/schemas/{name}")
        components.update(found)
        return reference

    def content(body: Json) -> Json:
        return {"application/json": {"schema": body}}

    def operation(endpoint: Endpoint) -> Json:
        takes, gives = endpoint.documented or (endpoint.takes, endpoint.gives)
        answer = {} if gives is Response else {"content": content(schema(gives))}
        failure = schema(Blocked) if endpoint.documented is None else {"anyOf": [schema(Blocked), schema(gives)]}
        described: Json = {
            "operationId": endpoint.handler.__name__,
            "description": inspect.getdoc(endpoint.handler) or "",
            "responses": {
                str(endpoint.status): {"description": "Success", **answer},
                "default": {"description": "Refusal", "content": content(failure)},
            },
        }
        if takes is None:
            return described
        shape = components[schema(takes)["$ref"].rpartition("/")[2]]
        in_path = PATH_PARAMETER.findall(endpoint.path)
        fields = {name: field for name, field in shape["properties"].items() if name not in in_path}
        required = [name for name in shape["required"] if name in fields]
        described["parameters"] = [
            {"name": name, "in": "path", "required": True, "schema": {"type": "string"}} for name in in_path
        ]
        if endpoint.method == "GET":
            described["parameters"] += [
                {"name": name, "in": "query", "required": name in required, "schema": field}
                for name, field in fields.items()
            ]
        elif fields:
            described["requestBody"] = {"content": content(shape | {"properties": fields, "required": required})}
        return described

    paths: dict[str, Json] = {}
    for endpoint in endpoints:
        if endpoint.path.startswith("/api/"):
            paths.setdefault(endpoint.path, {})[endpoint.method.lower()] = operation(endpoint)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Threadrail", "version": version},
        "paths": paths,
        "security": [{"token": []}],
        "components": {"schemas": components, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }
