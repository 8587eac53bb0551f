import { randomUUID } from "node:crypto";
import { dialer } from "../broker/client/dial.ts";
import type { Identity } from "../broker/protocol/types.ts";
import { Conversation } from "../conversation/conversation.ts";
import { ScriptHost } from "../conversation/script-host.ts";
import { systemClock } from "../lib/clock.ts";
import type { Incoming } from "../types.ts";
import type { Call } from "./call.ts";
import { MAILBOX_CWD, mailboxOf } from "./mailbox.ts";
import { MailboxHistory } from "./mailbox-history.ts";

export interface Needs {
  /** Which of a mailbox's mail this call is offered. A call with no name is its own only reader. */
  consumes: NonNullable<Identity["consumes"]>;
  /** The call continues a thread, so it reads the mailbox's history. */
  recalls?: boolean;
}

export interface Participant {
  conversation: Conversation;
  /** Absent for a call with no name. */
  store: MailboxHistory | undefined;
  /** For a script, read means printed. The broker keeps the message until this is called. */
  printed(incoming: Incoming): void;
}

/** Joins the broker for as long as `work` takes. */
export async function participate<T>(
  call: Pick<Call, "config" | "options" | "checkEnabled">,
  { consumes, recalls }: Needs,
  work: (participant: Participant) => Promise<T>,
): Promise<T> {
  const { config } = call;
  const mailbox = mailboxOf(call.options);
  call.checkEnabled();
  const id = mailbox?.id ?? randomUUID();
  const identity: Identity = {
    id,
    // A thread across a link is pinned to the epoch, and has to last from one call to the next.
    endpointEpoch: id,
    pid: process.pid,
    startedAt: Date.now(),
    role: mailbox ? "mailbox" : "transient",
    consumes,
  };
  const store = mailbox && new MailboxHistory(config, mailbox);
  if (recalls) store?.load();
  const details = { name: mailbox?.name ?? `script-${process.pid}`, model: "script" };
  const host = new ScriptHost(mailbox ? MAILBOX_CWD : process.cwd(), details, store);
  const dial = dialer(config.paths, config);
  const conversation = new Conversation({ config, clock: systemClock, dial, host, identity });
  const printed = (incoming: Incoming): void => {
    host.markRead([incoming]);
    conversation.inbox.reconcile();
  };
  conversation.start();
  try {
    return await work({ conversation, store, printed });
  } finally {
    await conversation.close();
  }
}
