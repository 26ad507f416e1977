// Prints the request bodies in a directory as TypeScript literals, in which an unknown field is an
// error too. `sdk-types` calls this.
import { readdirSync, readFileSync } from "node:fs";

console.log(`
import type OpenAI from "openai";
import type Anthropic from "@anthropic-ai/sdk";
import * as Google from "@google/genai";

type chat = OpenAI.Chat.ChatCompletionCreateParamsStreaming;
type responses = OpenAI.Responses.ResponseCreateParamsStreaming;
type messages = Anthropic.MessageCreateParamsStreaming;
// Google's SDK has a type for each field of the body, and none for the whole.
type gemini = {
  contents: Google.Content[];
  systemInstruction: Google.Content;
  tools?: Google.Tool[];
  toolConfig?: Google.ToolConfig;
  generationConfig?: Google.GenerationConfig;
};`);

// What other chat servers add to OpenAI's API. Only those servers are sent these.
const extensions = /^(reasoning(_content|_details)?|extra_content|thinking|cache_control)$/;

/**
 * @param {string} key
 * @param {any} value
 */
function withoutExtensions(key, value) {
  if (extensions.test(key)) return undefined;
  // Mistral's thinking is a part of the content.
  return Array.isArray(value) ? value.filter((part) => part?.type !== "thinking") : value;
}

const directory = process.argv[2];
const counts = {};
for (const name of readdirSync(directory)) {
  const [api] = name.split("-");
  const body = JSON.parse(readFileSync(`${directory}/${name}`, "utf8"));
  const literal = JSON.stringify(body, api === "chat" ? withoutExtensions : undefined)
    .replace(/"mode":"([A-Z]+)"/, '"mode":Google.FunctionCallingConfigMode.$1')
    .replace(/"thinkingLevel":"([A-Z]+)"/, '"thinkingLevel":Google.ThinkingLevel.$1');
  console.log(`export const ${name.replace(/\W/g, "_")}: ${api} = ${literal};`);
  counts[api] = (counts[api] ?? 0) + 1;
}
console.error("Bodies:", counts);
if (Object.keys(counts).length !== 4) process.exit(1);
