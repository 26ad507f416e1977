// Imported by the permission gate, so that its build also tries stacks and locales.
import * as mortise from "#mortise";

interface Shape {
  sides: number;
}

function measure(shape: Shape): string {
  return [shape.sides]
    .filter((sides) => /\p{N}/u.test(`${sides}`))
    .map(() => mortise.state.keys())
    .join();
}

mortise.registerTool({
  name: "stumble",
  description: "Fails within the SDK, two calls deep.",
  async execute() {
    await null;
    return measure({ sides: 3 });
  },
});

mortise.registerTool({
  name: "tokyo",
  description: "Asks for the time in another zone.",
  execute: () => new Date(0).toLocaleTimeString("en", { timeZone: "Asia/Tokyo" }),
});

mortise.registerTool({
  name: "money",
  description: "Formats a number, or would.",
  execute: () => `${(1).toLocaleString()} ${new Intl.NumberFormat("de").format(1)}`,
});
