/** Every option, stated once: parsing and help both come from here. */
import { parseArgs } from "node:util";
import { usageError } from "./exit.ts";

export const OPTIONS = {
  as: { type: "string", value: "NAME", about: "use this name, and the mailbox that it keeps between calls" },
  attach: { type: "string", multiple: true, value: "FILE", about: "add a snapshot of a text file (repeatable)" },
  also: { type: "string", multiple: true, value: "NAME", about: "one more recipient (repeatable)" },
  quiet: { type: "boolean", about: "start no turn: the reader sees it with its next one" },
  interrupt: { type: "boolean", about: "stop what the reader is doing, and show it this at once" },
  cwd: { type: "string", value: "DIR", about: "only the sessions in this directory, or in its repository" },
  question: { type: "string", value: "ID", about: "with --as: wait for the answer to this question" },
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
  remove: { type: "boolean", about: "undo the setup" },
  json: { type: "boolean", about: "print JSON, one value a line" },
  help: { type: "boolean", short: "h", about: "show this help" },
  version: { type: "boolean", about: "print the version" },
} as const;

export type Options = ReturnType<typeof parse>["values"];

export function parse(args: string[]) {
  return parseArgs({ args, options: OPTIONS, allowPositionals: true });
}

export function timeoutMs({ timeout }: Options): number | undefined {
  if (timeout === undefined) return undefined;
  const [, amount, unit = "s"] = /^(\d*\.?\d+) ?([smh])?$/.exec(timeout.trim().toLowerCase()) ?? [];
  const ms = Math.ceil(Number(amount) * 1000 * 60 ** "smh".indexOf(unit));
  if (ms > 0 && ms <= 24 * 3_600_000) return ms;
  throw usageError(`--timeout takes a time such as 90, 90s, 5m or 1h, above 0 and at most 24h, not "${timeout}".`);
}
