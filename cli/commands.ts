/** Every command, stated once: parsing and help both come from here. */
import type { Call } from "./call.ts";
import { usageError } from "./exit.ts";
import { type OPTIONS, type Options, parse } from "./options.ts";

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
    options: ["as", "also", "attach", "quiet", "interrupt"],
    about: "Send a message, from standard input if none is given",
    examples: [
      'pi-parley send planner "The build is green."',
      "git log -3 | pi-parley send planner --attach test.log",
      'pi-parley send planner "main has moved" --also builder --quiet',
    ],
    run: async (call) => (await import("./send.ts")).send(call),
  },
  ask: {
    operands: ["<to>", "[message]"],
    options: ["as", "also", "attach", "timeout", "no-wait", "quiet", "interrupt"],
    about: "Ask a question, and print only its answer",
    examples: ['port=$(pi-parley ask builder "Which port?" --timeout 2m)', 'pi-parley ask user "Deploy now?"'],
    run: async (call) => (await import("./ask.ts")).ask(call),
  },
  broadcast: {
    operands: ["[message]"],
    options: ["as", "cwd", "attach", "quiet", "interrupt"],
    about: "Send a message to every session on this machine",
    examples: ['pi-parley broadcast "main has moved" --cwd . --quiet'],
    run: async (call) => (await import("./send.ts")).broadcast(call),
  },
  wait: {
    operands: ["[session]"],
    options: ["as", "question", "timeout"],
    about: "Wait until a session is idle or gone, or for an answer",
    examples: ["pi-parley wait builder --timeout 30m", "pi-parley wait --as ci --question ID"],
    run: async (call) => (await import("./ask.ts")).wait(call),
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
    options: ["as", "reply-to", "attach", "quiet", "interrupt"],
    about: "Answer a message that inbox has shown",
    examples: ['pi-parley reply --as ci "All tests pass."', "make check | pi-parley reply --as ci --reply-to ID"],
    run: async (call) => (await import("./send.ts")).reply(call),
  },
  cancel: {
    operands: ["<id>"],
    options: ["as"],
    about: "Withdraw a message that was sent under a name",
    examples: ["pi-parley cancel ID --as ci"],
    run: async (call) => (await import("./send.ts")).cancel(call),
  },
  forget: {
    operands: [],
    options: ["as"],
    about: "Remove a mailbox and its history",
    examples: ["pi-parley forget --as ci"],
    run: async (call) => (await import("./inbox.ts")).forget(call),
  },
  pending: {
    operands: [],
    options: [],
    about: "List every open question",
    examples: ["pi-parley pending"],
    run: async (call) => (await import("./overview.ts")).pending(call),
  },
  answer: {
    operands: [],
    options: [],
    about: "Answer the questions that wait for you, at a terminal",
    examples: ["pi-parley answer"],
    run: async (call) => (await import("./answer.ts")).answer(call),
  },
  watch: {
    operands: [],
    options: ["once"],
    about: "Show what needs you and who waits on whom, as it changes",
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
  setup: {
    operands: ["[claude|codex|opencode]"],
    options: ["remove"],
    about: "Let another coding agent join, or say which are installed",
    examples: ["pi-parley setup", "pi-parley setup codex --remove"],
    async run(call) {
      const { setup } = await import("../agents/setup/setup.ts");
      const { json, text } = await setup(call.config.paths, call.operands[0], call.options.remove);
      await call.print(json, text);
    },
  },
  mcp: {
    operands: ["[agent]"],
    options: ["as"],
    about: "Serve the parley tool to an MCP client",
    examples: ["pi-parley mcp --as editor"],
    async run({ config, operands, options, signal }) {
      const { serveMcp } = await import("../agents/mcp/command.ts");
      await serveMcp(config, { agent: operands[0], name: options.as, signal });
    },
  },
  bridge: { operands: [], options: [], run: async (call) => (await import("./link/bridge.ts")).bridge(call) },
};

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
