/** Every command and option, stated once: parsing and help both come from here. */
import { parseArgs } from "node:util";
import type { Call } from "./call.ts";
import { usageError } from "./exit.ts";

export const OPTIONS = {
  as: { type: "string", value: "NAME", about: "use this name, and the mailbox that it keeps between calls" },
  attach: { type: "string", multiple: true, value: "FILE", about: "add a snapshot of a text file (repeatable)" },
  "reply-to": { type: "string", value: "ID", about: "the message to reply to" },
  wait: { type: "boolean", about: "wait until there is mail" },
  "no-wait": { type: "boolean", about: "with --as: return at once, and get the answer from inbox" },
  timeout: { type: "string", value: "TIME", about: "stop waiting after this long: 90, 90s, 5m or 1h" },
  limit: { type: "string", value: "N", about: "take at most this many messages, and leave the rest" },
  once: { type: "boolean", about: "print the view once" },
  since: { type: "string", value: "TIME", about: "only messages this recent: 30m, 2h, 1d, or a date" },
  with: { type: "string", value: "NAME", about: "only messages to or from this name or ID" },
  grep: { type: "string", value: "TEXT", about: "only messages that hold this text, in any case" },
  follow: { type: "boolean", about: "keep printing new messages" },
  "unknown-scope": { type: "boolean", about: "also show messages stored by parley 0.1, which record no scope" },
  scope: {
    type: "string",
    multiple: true,
    value: "HERE[=THERE]",
    about: "link these scopes (repeatable); an empty side means unscoped",
  },
  label: { type: "string", value: "NAME", about: "what the other machine calls this one (default: its host name)" },
  "ssh-config": { type: "string", value: "FILE", about: "use this file in place of ~/.ssh/config" },
  "remote-command": { type: "string", value: "FILE", about: "where pi-parley is on the other machine" },
  "remote-path": { type: "string", value: "DIRS", about: "put first on the other machine's PATH, to find Node" },
  "remote-agent-dir": { type: "string", value: "DIR", about: "Pi's agent directory on the other machine" },
  json: { type: "boolean", about: "print JSON, one value a line" },
  help: { type: "boolean", short: "h", about: "show this help" },
  version: { type: "boolean", about: "print the version" },
} as const;

export type Options = ReturnType<typeof parse>["values"];

export interface Command {
  /** Each is `<required>` or `[optional]`. */
  operands: string[];
  options: (keyof typeof OPTIONS)[];
  /** Absent for a command that only another pi-parley runs. */
  about?: string;
  examples?: string[];
  /** Loads its own code, so that no command pays for another's. Resolves with the exit code, unless that is 0. */
  run(call: Call): Promise<unknown>;
}

export const COMMANDS: Record<string, Command> = {
  list: {
    operands: [],
    options: [],
    about: "List the sessions and mailboxes that can be reached",
    examples: ["pi-parley list --json | jq -r '.[].name'"],
    run: async (call) => (await import("./overview.ts")).list(call),
  },
  send: {
    operands: ["<to>", "[message]"],
    options: ["as", "attach"],
    about: "Send a message, from standard input if none is given",
    examples: ['pi-parley send planner "The build is green."', "git log -3 | pi-parley send planner --attach test.log"],
    run: async (call) => (await import("./send.ts")).send(call),
  },
  ask: {
    operands: ["<to>", "[message]"],
    options: ["as", "attach", "timeout", "no-wait"],
    about: "Ask a question, and print only its answer",
    examples: ['port=$(pi-parley ask builder "Which port?" --timeout 2m)'],
    run: async (call) => (await import("./send.ts")).ask(call),
  },
  inbox: {
    operands: [],
    options: ["as", "wait", "timeout", "limit"],
    about: "Print and take the mail kept for a name",
    examples: ["pi-parley inbox --as ci --wait", "pi-parley inbox --as ci --limit 1 --json"],
    run: async (call) => (await import("./inbox.ts")).inbox(call),
  },
  reply: {
    operands: ["[message]"],
    options: ["as", "reply-to", "attach"],
    about: "Answer a message that inbox has shown",
    examples: ['pi-parley reply --as ci "All tests pass."', "make check | pi-parley reply --as ci --reply-to $id"],
    run: async (call) => (await import("./send.ts")).reply(call),
  },
  watch: {
    operands: [],
    options: ["once"],
    about: "Show who waits on whom, and whose mail is queued, as it changes",
    examples: ["pi-parley watch"],
    run: async (call) => (await import("./overview.ts")).watch(call),
  },
  log: {
    operands: [],
    options: ["since", "with", "grep", "follow", "unknown-scope"],
    about: "Show who said what to whom",
    examples: ["pi-parley log --since 2h --with planner"],
    run: async (call) => (await import("./log.ts")).log(call),
  },
  doctor: {
    operands: [],
    options: [],
    about: "Check the set-up, and give the cure for each problem",
    examples: ["pi-parley doctor"],
    run: async (call) => (await import("./upkeep.ts")).doctor(call),
  },
  broker: {
    operands: ["<status|stop|restart>"],
    options: [],
    about: "Inspect or replace the broker, keeping its mail",
    examples: ["pi-parley broker restart"],
    run: async (call) => (await import("./upkeep.ts")).broker(call),
  },
  link: {
    operands: ["<ssh-host>"],
    options: ["scope", "label", "ssh-config", "remote-command", "remote-path", "remote-agent-dir"],
    about: "Link this machine's sessions to another's, over SSH",
    examples: ["pi-parley link build-box", "pi-parley link me@example.com --scope web --scope api=backend"],
    run: async (call) => (await import("./link/link.ts")).link(call),
  },
  bridge: { operands: [], options: [], run: async (call) => (await import("./link/bridge.ts")).bridge(call) },
};

function parse(args: string[]) {
  return parseArgs({ args, options: OPTIONS, allowPositionals: true });
}

/** With no `name`, help or the version is wanted. Throws a usage error. */
export function parseCommandLine(args: string[]): { name?: string; options: Options; operands: string[] } {
  let parsed: ReturnType<typeof parse>;
  try {
    parsed = parse(args);
  } catch (error) {
    throw usageError((error as Error).message);
  }
  const { values: options, positionals } = parsed;
  if (positionals[0] === "help") options.help = positionals.shift() !== undefined;
  const [name, ...operands] = positionals;
  if (name === undefined) return { options, operands };
  if (!Object.hasOwn(COMMANDS, name)) throw usageError(`There is no command "${name}". See pi-parley --help.`);
  if (options.help) return { name, options, operands };

  const command = COMMANDS[name] as Command;
  const misuse = (what: string): Error => usageError(`${what}\nUsage: pi-parley ${synopsis(name)}`);
  const stray = Object.keys(options).find((key) => ![...command.options, "json"].includes(key));
  if (stray) throw misuse(`${name} has no option --${stray}.`);
  const next = command.operands[operands.length];
  if (next?.startsWith("<")) throw misuse(`${name} needs ${next}.`);
  if (operands.length > command.operands.length) {
    const advice = command.operands.includes("[message]") ? " Put the whole message in quotes." : "";
    throw misuse(`"${operands[command.operands.length]}" is one argument too many.${advice}`);
  }
  return { name, options, operands };
}

export function synopsis(name: string): string {
  return [name, ...(COMMANDS[name] as Command).operands].join(" ");
}

export function timeoutMs({ timeout }: Options): number | undefined {
  if (timeout === undefined) return undefined;
  const [, amount, unit = "s"] = /^(\d*\.?\d+) ?([smh])?$/.exec(timeout.trim().toLowerCase()) ?? [];
  const ms = Math.ceil(Number(amount) * 1000 * 60 ** "smh".indexOf(unit));
  if (ms > 0 && ms <= 24 * 3_600_000) return ms;
  throw usageError(`--timeout takes a time such as 90, 90s, 5m or 1h, above 0 and at most 24h, not "${timeout}".`);
}
