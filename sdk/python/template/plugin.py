from typing import Annotated

import mortise


# Declare what a tool may touch like this: @mortise.tool(needs=["read:.", "net:example.com"])
@mortise.tool
def greet(name: Annotated[str, "Whom to greet, such as Ada"]) -> str:
    """Greets a person by name. Use it when asked to say hello."""
    return f"Hello, {name}!"
