import { randomUUID } from "node:crypto";
import { dialer } from "../broker/client/dial.ts";
import { nameKey, nameProblem } from "../broker/protocol/names.ts";
import type { Identity } from "../broker/protocol/types.ts";
import { Conversation } from "../conversation/conversation.ts";
import { ScriptHost } from "../conversation/script-host.ts";
import { systemClock } from "../lib/clock.ts";
import { digest } from "../lib/ids.ts";
import type { Incoming } from "../types.ts";
import type { Call } from "./call.ts";
import { usageError } from "./exit.ts";

/**
 * No directory, so that a mailbox and a Pi session of the same name never inherit each other's mail,
 * and a message for a project never finds a script.
 */
const MAILBOX_CWD = "(command line)";

export interface Mailbox {
  id: string;
  name: string;
}

/** The mailbox that `--as` names. Spellings that reach one name share one mailbox. */
export function mailboxOf({ options }: Call): Mailbox | undefined {
  if (options.as === undefined) return undefined;
  const name = options.as.trim();
  const problem = nameProblem(name);
  if (problem) throw usageError(`--as: ${problem}`);
  return { id: `mailbox-${digest(nameKey(name), 16)}`, name };
}

export function neededMailbox(call: Call, command: string): Mailbox {
  const mailbox = mailboxOf(call);
  if (!mailbox) throw usageError(`${command} needs --as NAME. A call with no name keeps no mail.`);
  return mailbox;
}

/** Joins the broker for as long as `work` takes. Mail that `work` does not show stays with the broker. */
export async function participate<T>(call: Call, work: (conversation: Conversation) => Promise<T>): Promise<T> {
  const { config } = call;
  const mailbox = mailboxOf(call);
  call.checkEnabled();
  const id = mailbox?.id ?? randomUUID();
  // A thread across a link is pinned to the epoch, and has to last from one call to the next.
  const identity: Identity = {
    id,
    endpointEpoch: id,
    pid: process.pid,
    startedAt: Date.now(),
    role: mailbox ? "mailbox" : "transient",
  };
  const host = new ScriptHost(mailbox ? MAILBOX_CWD : process.cwd(), {
    name: mailbox?.name ?? `script-${process.pid}`,
    model: "script",
  });
  const conversation = new Conversation({
    config,
    clock: systemClock,
    dial: dialer(config.paths, config),
    host,
    identity,
  });
  conversation.start();
  try {
    return await work(conversation);
  } finally {
    await conversation.close();
  }
}

/** Lets the broker drop a message that has been printed. */
export function printed({ host, inbox }: Conversation, incoming: Incoming): void {
  (host as ScriptHost).markRead([incoming]);
  inbox.reconcile();
}
