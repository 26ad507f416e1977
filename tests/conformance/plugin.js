// Appended to the template's source. Each language's file here is the same plugin.

function tool(name, description, needs, execute) {
  const properties = { text: { type: "string", description: "What to work on" } };
  const parameters = { type: "object", properties, required: ["text"] };
  mortise.registerTool({ name, description, parameters, needs, execute });
}

tool("echo", "Reports progress, prints, and gives its text back.", [], async ({ text }) => {
  mortise.progress("halfway");
  console.log("a note for the author");
  await new Promise((resolve) => setTimeout(resolve, 1));
  return text;
});

tool("fail", "Fails with its text.", [], async function deliberately({ text }) {
  throw new Error(`cannot do ${text}`);
});

tool("copy", "Copies a file to copy.txt.", ["write:."], ({ text }) => {
  const contents = mortise.files.readText(text);
  mortise.files.makeDirectory("drafts");
  mortise.files.write("drafts/one", contents);
  mortise.files.rename(`drafts/${mortise.files.list("drafts")[0].name}`, "copy.txt");
  mortise.files.remove("drafts");
  return contents;
});

tool(
  "post",
  "Posts to a URL with a secret.",
  ["net:127.0.0.1", "secret:TOKEN@127.0.0.1"],
  async ({ text }) => {
    const response = await fetch(text, {
      method: "POST",
      headers: { "x-key": mortise.secret("TOKEN") },
      body: "é".repeat(5000),
    });
    return `${response.status} ${await response.text()}`;
  },
);

tool("shout", "Shouts a file, once with a rival's change in between.", ["write:."], ({ text }) => {
  const { files, seen } = mortise;
  const isUnknown = seen.status(text) === "unknown";
  new files.Draft(text).discard();
  const late = new files.Draft(text);
  const draft = new files.Draft(text);
  for (const line of files.readText(text).trimEnd().split("\n")) draft.write(`${line}!\n`);
  const landed = `${+draft.commit()}${+late.commit()}`;
  seen.mark(text, 2);
  const allowed = `${+files.allows(text, "write")}${+files.allows(text, "execute")}`;
  return `${+isUnknown} ${landed} ${allowed} ${files.umask()}`;
});

tool("links", "Gives a response's links and cookies.", ["net:127.0.0.1"], async ({ text }) => {
  const tags = [
    ["x-tag", "a"],
    ["X-Tag", "::b"],
  ];
  const { headers } = await fetch(text, { headers: tags });
  return [headers.get("Link"), ...headers.getSetCookie()].join("\n");
});

tool("total", "Gives the total for a SKU.", ["sql:shop"], ({ text }) => {
  const query = "SELECT sku, sum(qty) AS sold FROM orders WHERE sku = $1 AND qty > $2";
  const [row] = mortise.sql.query("shop", query, [text, 1]);
  return `${row.sku} ${row.sold}`;
});

tool(
  "remember",
  "Counts its calls under a key, and gives a variable.",
  ["state", "env:COLOUR"],
  ({ text }) => {
    return `${mortise.state.update(text, (count = 0) => count + 1)} ${mortise.env("COLOUR")}`;
  },
);

tool("native", "Has a native program print its text.", ["exec:printf", "read:."], ({ text }) => {
  return mortise.run("printf", ["<%s>", text]).stdout;
});

tool("delegate", "Has other tools echo its text, and fail.", ["tool:echo", "tool:fail"], (args) => {
  if (mortise.tools.isNested()) return "nested";
  new mortise.tools.Call("echo", args).cancel();
  const failing = new mortise.tools.Call("fail", args);
  const echoed = mortise.tools.call("echo", args).text;
  const offers = mortise.tools.offers();
  return `${offers.length} ${offers[0].name} ${+failing.finish().isError} ${echoed}`;
});

mortise.registerHook({
  name: "guard",
  event: "before-call",
  tools: ["echo"],
  run: (call) => (call.arguments.text === "forbidden" ? { block: "not that" } : undefined),
});
