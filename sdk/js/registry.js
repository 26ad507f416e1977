/** What a plugin offers. Call each of these functions at its top level. */

/** @import { Command, Events, Extras, Hook, Schema, Tool } from "./types.ts" */

/** A result with more to it than text. */
export class Output {
  /**
   * @param {string} text
   * @param {Extras} extras
   */
  constructor(text, extras = {}) {
    this.text = text;
    this.extras = extras;
  }
}

export const registered = {
  /** @type {Tool<Schema>[]} */
  tools: [],
  /** @type {Hook<keyof Events>[]} */
  hooks: [],
  /** @type {Command[]} */
  commands: [],
  /** @type {[path: string, text: string][]} */
  texts: [],
};

/**
 * @template {Schema} const S
 * @param {Tool<S>} tool
 */
export function registerTool(tool) {
  registered.tools.push(/** @type {Tool<Schema>} */ (tool));
}

/**
 * @template {keyof Events} E
 * @param {Hook<E>} hook
 */
export function registerHook(hook) {
  registered.hooks.push(hook);
}

/**
 * Adds a slash command.
 * @param {Command} command
 */
export function registerCommand(command) {
  registered.commands.push(command);
}

/**
 * Brings a skill.
 * @param {string} name
 * @param {string} markdown Its SKILL.md, with a `description` in the front matter.
 */
export function registerSkill(name, markdown) {
  registerText(`skills/${name}/SKILL.md`, markdown);
}

/**
 * Brings a prompt template, which the user runs as `/NAME`.
 * @param {string} name
 * @param {string} markdown
 */
export function registerTemplate(name, markdown) {
  registerText(`prompts/${name}.md`, markdown);
}

/**
 * Brings another file of a skill.
 * @param {string} path Such as `skills/NAME/reference.md`.
 * @param {string} text
 */
export function registerText(path, text) {
  registered.texts.push([path, text]);
}
