"""An MCP server with two lists. `join.rs` fills in DATA."""

import json
import sys

DATA = {}
DESCRIPTIONS = {
    "customers": "Gives all customers, as a JSON array of {id, name, region}.",
    "orders": "Gives all orders, as a JSON array of {id, customer, cents}. customer is an id.",
}


def tool(name):
    return {
        "name": name,
        "description": DESCRIPTIONS[name],
        "inputSchema": {"type": "object", "properties": {}},
        "annotations": {"readOnlyHint": True},
    }


def answer(method, params):
    if method == "initialize":
        result = {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "shop", "version": "1"},
        }
    elif method == "tools/list":
        result = {"tools": [tool(name) for name in DESCRIPTIONS]}
    elif method == "tools/call":
        result = {"content": [{"type": "text", "text": json.dumps(DATA[params["name"]])}]}
    else:
        return {"error": {"code": -32601, "message": "no such method"}}
    return {"result": result}


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        reply = answer(request["method"], request.get("params"))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
