/** `pi-parley log`. It reads files only, so it starts no broker. */
import { setTimeout as sleep } from "node:timers/promises";
import { preview, quoted } from "../conversation/text/peer-text.ts";
import { oneLine } from "../lib/text.ts";
import { holdsText, type LogEntry, type LoggedMessage } from "../log/entry.ts";
import { involving, parseSince } from "../log/filter.ts";
import { Log } from "../log/log.ts";
import { kindText, localTime, outcomeText, partyText, remarksOn, senderText } from "../log/text.ts";
import { type Call, remark } from "./call.ts";
import { usageError } from "./exit.ts";
import { mailJson } from "./mail-text.ts";

const POLL_MS = 250;
/** With --follow, a message that has no receipt yet is held back this long, so that it is printed with its outcome. */
const RECEIPT_WAIT_MS = 5000;

interface LogFlags {
  since?: string;
  with?: string;
  grep?: string;
  follow?: boolean;
  json?: boolean;
  "unknown-scope"?: boolean;
}

export async function log(call: Call): Promise<void> {
  const flags: LogFlags = call.options;
  const since = flags.since === undefined ? undefined : parseSince(flags.since, Date.now());
  if (Number.isNaN(since))
    throw usageError(
      `--since takes a time such as 30m, 2h, 1d, 2027-01-04 or "2027-01-04 09:30", not "${flags.since}".`,
    );
  if (flags.with?.trim() === "") throw usageError("--with needs a name or an ID.");
  call.checkEnabled();
  const { paths, scope } = call.config;
  const history = new Log({ paths, scope, since, unknownScope: flags["unknown-scope"] });
  const handled = new Set<string>();
  let printed = 0;

  /** Says whether it held a message back. */
  const printNew = async (): Promise<boolean> => {
    const all = history.entries();
    for (const entry of flags.with === undefined ? all : involving(all, flags.with.trim())) {
      if (handled.has(entry.message.id)) continue;
      if (flags.follow && awaitsReceipt(entry)) return true;
      handled.add(entry.message.id);
      const found = history.read(entry);
      if (!found || (flags.grep !== undefined && !holdsText(found.message.content, flags.grep))) continue;
      const separator = printed++ > 0 ? "\n" : "";
      await call.print(mailJson(found), flags.json ? "" : separator + entryText(found, (id) => history.textOf(id)));
    }
    return false;
  };

  await history.refresh();
  let isHolding = await printNew();
  for (const [path, problem] of history.problems) remark(`${path} was left out: ${problem}`);
  if (history.skippedUnknownScope)
    remark("Messages stored by parley 0.1 record no scope, and were left out. --unknown-scope shows them.");
  if (printed === 0 && !flags.json && !flags.follow) remark("No messages.");
  while (flags.follow) {
    await sleep(POLL_MS);
    if ((await history.refresh()) || isHolding) isHolding = await printNew();
  }
}

function awaitsReceipt({ outcome, message }: LogEntry): boolean {
  return outcome === "unknown" && Math.abs(Date.now() - message.timestamp) < RECEIPT_WAIT_MS;
}

/** Every line of a body is quoted, so that none can pass for a heading. */
function entryText(found: LoggedMessage, textOf: (messageId: string) => string | undefined): string {
  const { message, to, outcome, partial } = found;
  const { day, time } = localTime(message.timestamp);
  const facts = [`${kindText(message.kind)} ${oneLine(message.id)}`, ...remarksOn(found), outcomeText(outcome)];
  const thread = (relation: string, id: string | undefined): string[] => {
    if (id === undefined) return [];
    const text = textOf(id);
    return [`${relation} ${oneLine(id)}${text === undefined ? "" : `: ${JSON.stringify(preview(text))}`}`];
  };
  const details = [
    ...thread("re", message.replyTo),
    ...thread("replaces", message.supersedes),
    ...thread("retry of", message.retryOf),
    ...quoted(message.content.text).split("\n"),
    ...(message.content.attachments ?? []).map(({ name }) => `+ ${oneLine(name, 200)}`),
    ...(partial ? ["(the rest may be in the recipient's history only)"] : []),
  ];
  const heading = `${day} ${time}  ${senderText(found)} → ${partyText(to)}  ${facts.filter(Boolean).join(" · ")}`;
  return [heading, ...details.map((line) => `  ${line}`)].join("\n");
}
