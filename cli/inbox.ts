/** The commands that act on a whole mailbox. */
import { join } from "node:path";
import { loadLocks } from "../broker/process/platform.ts";
import type { Conversation } from "../conversation/conversation.ts";
import { mailList } from "../conversation/text/peer-text.ts";
import { unlessAborted } from "../lib/async.ts";
import { shellWord } from "../lib/command.ts";
import { type Incoming, ParleyError } from "../types.ts";
import { type Call, remark } from "./call.ts";
import { EXIT, Failure, usageError } from "./exit.ts";
import { mailJson, mailText } from "./mail-text.ts";
import { type Mailbox, mailboxDir, neededMailbox } from "./mailbox.ts";
import { MailboxHistory } from "./mailbox-history.ts";
import { type Options, timeoutMs } from "./options.ts";
import { type Participant, participate } from "./participant.ts";

/** How long a call that does not wait for mail still waits for another reader to finish. */
const OTHER_READER_MS = 3000;

/** It handles no signal, because the broker keeps whatever has not been printed. */
export async function inbox(call: Call): Promise<void> {
  const mailbox = neededMailbox(call.options, "inbox");
  const limit = limitOf(call.options);
  const waitMs = timeoutMs(call.options);
  const waits = call.options.wait || waitMs !== undefined;
  const deadlineMs = waits ? waitMs : OTHER_READER_MS;
  const signal = deadlineMs === undefined ? undefined : AbortSignal.timeout(deadlineMs);
  const timedOut = (reason: string): Failure => new Failure(EXIT.timeout, "E_TIMEOUT", reason);

  // Readers take turns, so that each message is shown once. The lock goes when this process does.
  const lock = join(mailboxDir(call.config, mailbox), "reader.lock");
  if (!(await (await loadLocks()).waitForProcessLock(lock, { signal })))
    throw timedOut("Another inbox is reading this mailbox, and takes its mail.");
  await participate(call, { consumes: "mail", recalls: true }, async (participant) => {
    const { conversation } = participant;
    const { client, history } = conversation;
    const earlier = conversation.pending;
    let taken = 0;
    for (;;) {
      // The broker answers only after it has taken our releases, and has sent whatever mail it can.
      await client.request("ping", {});
      const mail = conversation.inbox.waiting.slice(0, limit - taken);
      if (mail.length === 0 && (taken > 0 || !waits)) break;
      if (mail.length === 0 && !(await unlessAborted(signal, arrival(conversation))))
        throw timedOut("No mail came in time.");
      for (const incoming of mail) {
        // A stall of a question that is still open is not mail, so a script that waits for the answer goes on waiting.
        if (incoming.local && history.openAsks.has(incoming.message.replyTo ?? "")) remark(mailText(incoming));
        else {
          await show(call, mailbox, participant, incoming);
          taken++;
        }
        participant.printed(incoming);
      }
    }
    if (call.options.json) return;
    const owed = earlier
      .filter(({ message }) => history.tracker.isPending(message.id))
      .map(({ from, message }) => ({ ...message, from, preview: message.content.text }));
    if (owed.length > 0) remark(`Shown earlier, and not yet answered:\n${mailList(owed)}`);
    else if (taken === 0) remark("No mail.");
  });
}

export async function forget(call: Call): Promise<void> {
  const mailbox = neededMailbox(call.options, "forget");
  const result = await participate(call, { consumes: "nothing" }, ({ conversation }) =>
    conversation.client.request("forget", {}),
  );
  new MailboxHistory(call.config, mailbox).remove();
  const name = JSON.stringify(mailbox.name);
  const returned =
    result.returned > 0 ? ` Unread or unanswered messages: ${result.returned}. Their senders are told.` : "";
  await call.print(result, result.removed ? `Removed the mailbox ${name}.${returned}` : `There is no mailbox ${name}.`);
}

async function show(call: Call, { name }: Mailbox, participant: Participant, incoming: Incoming): Promise<void> {
  const { conversation, store } = participant;
  const { id, kind } = incoming.message;
  const hint = `[Answer with: pi-parley reply --as ${shellWord(name, "NAME")} --reply-to ${id} MESSAGE]`;
  // Recorded first, because the reader of a pipe may reply as soon as the line is written.
  if (!conversation.history.tracker.get(id)) conversation.history.record({ type: "received", mail: [incoming] });
  store?.markShown(id);
  try {
    await call.printMail(mailJson(incoming), mailText(incoming) + (kind === "ask" ? `\n${hint}` : ""));
  } catch (error) {
    store?.markUnshown(id);
    throw error;
  }
}

/** The client outlasts a broker's restart by itself, but not the loss of its name. */
function arrival({ inbox, client }: Pick<Conversation, "inbox" | "client">): Promise<Incoming> {
  return new Promise((resolve, reject) => {
    const stopListening = client.onConnection.listen(() => {
      const { refusal } = client;
      if (refusal?.code === "E_REPLACED" || refusal?.code === "E_NAME_TAKEN")
        reject(new ParleyError(refusal.code, refusal.reason));
      else if (refusal) remark(`${refusal.reason} Trying again.`);
    });
    inbox.onArrival.listen((incoming) => {
      stopListening();
      resolve(incoming);
    });
  });
}

function limitOf({ limit }: Options): number {
  if (limit === undefined) return Number.POSITIVE_INFINITY;
  if (/^\s*[1-9]\d*\s*$/.test(limit)) return Number(limit);
  throw usageError(`--limit takes a whole number above 0, not "${limit}".`);
}
