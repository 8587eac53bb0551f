import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { loadLocks } from "../broker/client/dial.ts";
import type { Conversation } from "../conversation/conversation.ts";
import { mailList } from "../conversation/text/peer-text.ts";
import { unlessAborted } from "../lib/async.ts";
import { type Incoming, ParleyError } from "../types.ts";
import { type Call, remark } from "./call.ts";
import { type Options, timeoutMs } from "./commands.ts";
import { EXIT, Failure, usageError } from "./exit.ts";
import { mailJson, mailText, shellWord } from "./mail-text.ts";
import { type Mailbox, neededMailbox, participate, printed } from "./participant.ts";
import { ShownMail } from "./shown-mail.ts";

/** How long a call that does not wait for mail still waits for another reader to finish. */
const OTHER_READER_MS = 3000;
const OTHER_READER_POLL_MS = 25;

/** It handles no signal: what it has not printed is still with the broker, whenever it is ended. */
export async function inbox(call: Call): Promise<void> {
  const mailbox = neededMailbox(call, "inbox");
  const limit = limitOf(call.options);
  const waitMs = timeoutMs(call.options);
  const waits = call.options.wait || waitMs !== undefined;
  const shown = new ShownMail(call.config, mailbox);
  const patienceMs = waits ? waitMs : OTHER_READER_MS;
  const patience = patienceMs === undefined ? undefined : AbortSignal.timeout(patienceMs);
  const gaveUp = (reason: string): Failure => new Failure(EXIT.timeout, "E_TIMEOUT", reason);

  // Readers take turns, so that each message is shown once. The lock goes when this process does.
  const { tryProcessLock } = await loadLocks();
  while (!tryProcessLock(join(shown.dir, "reader.lock"))) {
    if (patience?.aborted) throw gaveUp("Another inbox is reading this mailbox, and takes its mail.");
    await sleep(OTHER_READER_POLL_MS);
  }
  const earlier = shown.all();
  await participate(call, async (conversation) => {
    let taken = 0;
    for (;;) {
      // The broker answers only after it has taken our releases, and has sent whatever mail it can.
      await conversation.client.request("ping", {});
      const mail = conversation.inbox.waiting.slice(0, limit - taken);
      if (mail.length === 0) {
        if (taken > 0 || !waits) break;
        if (!(await unlessAborted(patience, arrival(conversation)))) throw gaveUp("No mail came in time.");
      } else if (taken === 0) for (const { id, kind } of earlier) if (kind !== "ask") shown.remove(id);
      for (const incoming of mail) {
        await show(call, mailbox, shown, incoming);
        printed(conversation, incoming);
        taken++;
      }
    }
    if (call.options.json) return;
    const owed = earlier.filter(({ id, kind }) => kind === "ask" && shown.get(id));
    if (owed.length > 0) remark(`Shown earlier, and not yet answered:\n${mailList(owed)}`);
    else if (taken === 0) remark("No mail.");
  });
}

async function show(call: Call, { name }: Mailbox, shown: ShownMail, incoming: Incoming): Promise<void> {
  const { id, kind } = incoming.message;
  const hint = `[Answer with: pi-parley reply --as ${shellWord(name)} --reply-to ${id} MESSAGE]`;
  // First, because the reader of a pipe may reply as soon as the line is written.
  shown.add(incoming);
  try {
    await call.print(mailJson(incoming), mailText(incoming) + (kind === "ask" ? `\n${hint}` : ""));
  } catch (error) {
    shown.remove(id);
    throw error;
  }
}

/** The client outlasts a broker's restart by itself, but not the loss of its ID. */
function arrival({ inbox, client }: Conversation): Promise<Incoming> {
  return new Promise((resolve, reject) => {
    inbox.onArrival.listen(resolve);
    client.onConnection.listen(() => {
      const { refusal } = client;
      if (refusal?.code === "E_REPLACED") reject(new ParleyError(refusal.code, refusal.reason));
      else if (refusal) remark(`${refusal.reason} Trying again.`);
    });
  });
}

function limitOf({ limit }: Options): number {
  if (limit === undefined) return Number.POSITIVE_INFINITY;
  if (/^\s*[1-9]\d*\s*$/.test(limit)) return Number(limit);
  throw usageError(`--limit takes a whole number above 0, not "${limit}".`);
}
