import * as mortise from "#mortise";

mortise.registerTool({
  name: "greet",
  description: "Greets a person by name. Use it when asked to say hello.",
  parameters: {
    type: "object",
    properties: { name: { type: "string", description: "Whom to greet, such as Ada" } },
    required: ["name"],
  },
  // What the tool may touch, such as ["read:.", "net:example.com"].
  needs: [],
  async execute({ name }) {
    return `Hello, ${name}!`;
  },
});
