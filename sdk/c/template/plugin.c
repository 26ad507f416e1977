#include "mortise.h"

// Declare what a tool may touch like this: .needs = {"read:.", "net:example.com"}
MORTISE_TOOL(greet,
             .description = "Greets a person by name. Use it when asked to say hello.",
             .parameters = MORTISE_JSON({
                 "type": "object",
                 "properties": {
                     "name": {"type": "string", "description": "Whom to greet, such as Ada"}
                 },
                 "required": ["name"]
             })) {
    return mortise_print("Hello, %s!", mortise_string("name", ""));
}
