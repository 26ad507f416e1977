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
  run({ arguments: { text } }) {
    if (text === "forbidden") return { block: "not that" };
    if (text === "doubtful") return { ask: "is that wise" };
  },
});

tool(
  "login",
  "Gets a URL with a secret for a password.",
  ["net:127.0.0.1", "secret:TOKEN@127.0.0.1"],
  async ({ text }) => {
    const authorization = mortise.basicAuth("åsa", mortise.secret("TOKEN"));
    return (await fetch(text, { headers: { authorization } })).status;
  },
);

function answer(ask) {
  try {
    const given = ask();
    return typeof given === "string" ? given : +given;
  } catch (error) {
    if (error instanceof mortise.NoAnswer) return error.reason;
    throw error;
  }
}

tool("interview", "Asks each kind of question, and gives the answers.", [], ({ text }) => {
  const { user } = mortise;
  const answers = [
    () => user.confirm(text),
    () => user.choose("Which?", ["red", "grün"]),
    () => user.input("Name?"),
    () => user.choose("Nothing?", []),
    () => user.confirm("Quick?", { seconds: 1 }),
  ].map(answer);
  user.notify(`asked ${text}`);
  user.setStatus("busy");
  user.setStatus(undefined);
  return answers.join(" ");
});

tool("observe", "Reads all that it can of the conversation.", ["conversation"], () => {
  const { conversation } = mortise;
  const { model, messageCount, isRunning } = conversation.describe();
  const [{ role, calls }] = conversation.messages(1);
  const chosen = conversation.tools().filter((tool) => tool.isChosen);
  const commands = conversation.commands().map(({ source, name }) => `${source}:${name}`);
  return [
    `${model} ${messageCount} ${+isRunning}`,
    conversation.messages().map((message) => message.role),
    `${role} ${calls[0].tool} ${calls[0].arguments.text}`,
    `${+(conversation.systemPrompt() !== "")} ${chosen.map((tool) => tool.name).sort()}`,
    commands.sort(),
  ].join("\n");
});

tool("consult", "Asks the model, and then a sub-agent.", ["model", "tool:echo"], ({ text }) => {
  const options = { tools: ["echo"], instructions: "Be thorough.", maxTurns: 3 };
  return `${mortise.model.ask(text, "Be brief.")}|${mortise.model.run(`Echo ${text}`, options)}`;
});

tool("abandon", "Starts a sub-agent, and does not wait for it.", ["model"], ({ text }) => {
  new mortise.model.Agent(text).cancel();
  return "dropped";
});

tool("keep", "Counts its calls for the session and for the workspace.", ["state"], ({ text }) => {
  const reports = [mortise.state.session, mortise.state.workspace].map((store) => {
    const count = store.update(text, (count = 0) => count + 1);
    store.set("gone", 1);
    const keys = store.keys();
    store.remove("gone");
    return `${count} ${keys} ${+(store.get("gone") === undefined)}`;
  });
  return reports.join("|");
});

tool("overreach", "Uses a capability that it did not declare.", [], ({ text }) => {
  if (text === "model") mortise.model.ask("a");
  if (text === "conversation") mortise.conversation.describe();
  if (text === "steer") mortise.steer.send("a");
  if (text === "state") mortise.state.workspace.get("a");
  return "reached";
});

mortise.registerHook({
  name: "on_input",
  event: "input",
  run({ text, isRunning }) {
    if (text === "swallow") return { handled: true };
    if (text === "shorthand") return { text: `longhand ${+isRunning}` };
  },
});

mortise.registerHook({
  name: "on_switch",
  event: "before-switch",
  run: ({ reason }) => (reason === "fork" ? { block: "no forks" } : undefined),
});

mortise.registerHook({
  name: "on_compact",
  event: "before-compact",
  timeLimit: 20,
  run: (it) => ({ summary: `${it.reason} ${it.focus} ${+(it.transcript !== "")}` }),
});

function announce(name, event, words) {
  const run = (input) => mortise.user.notify([event, ...words(input)].join(" "));
  mortise.registerHook({ name, event, run });
}

announce("on_session", "session-start", (it) => [it.reason]);
announce("on_model", "model-change", (it) => [it.model, it.thinking]);
announce("on_prompt", "prompt", (it) => [it.text]);
announce("on_turn_start", "turn-start", (it) => [it.turn]);
announce("on_turn_end", "turn-end", (it) => [it.turn, it.text, it.tools]);
announce("on_compacted", "after-compact", (it) => [it.reason, it.summary, +(it.tokensBefore > 0)]);
announce("on_settling", "settling", (it) => [it.text]);
announce("on_settled", "settled", (it) => [it.outcome, it.text]);
announce("on_exit", "exit", () => []);

mortise.registerCommand({
  name: "drive",
  description: "Steers the conversation.",
  needs: ["steer"],
  argumentHint: "[HOW]",
  complete: (before) =>
    before
      ? [`after-${before.trim()}`]
      : [{ label: "send", detail: "Queues two messages" }, "narrow"],
  run(how) {
    const { steer } = mortise;
    switch (how) {
      case "send":
        steer.send("sent");
        return steer.followUp("followed");
      case "narrow":
        return steer.chooseTools(["echo", "observe"]);
      case "widen":
        return steer.chooseTools();
      case "think":
        steer.runCommand("/thinking low");
        return steer.draft("drafted");
      case "prompt":
        return { prompt: "prompted" };
      default:
        return `cannot ${how}`;
    }
  },
});

mortise.registerSkill(
  "manners",
  "---\nname: manners\ndescription: How to greet.\n---\nBow first.\n",
);
mortise.registerText("skills/manners/more.md", "Then wave.\n");
mortise.registerTemplate("welcome", "Welcome $1 warmly.\n");
