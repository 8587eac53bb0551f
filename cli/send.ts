import { quoteName } from "../broker/protocol/names.ts";
import type { Conversation } from "../conversation/conversation.ts";
import { type Intent, isAccepted, type Outcome } from "../conversation/intent.ts";
import { mailList } from "../conversation/text/peer-text.ts";
import { questionState } from "../conversation/text/question-state.ts";
import type { WaitEnd } from "../conversation/waits.ts";
import { unlessAborted } from "../lib/async.ts";
import { duration, oneLine } from "../lib/text.ts";
import { outcomeText } from "../message-results.ts";
import { type Cancellation, type Incoming, ParleyError } from "../types.ts";
import { type Call, remark } from "./call.ts";
import { timeoutMs } from "./commands.ts";
import { readContent } from "./content.ts";
import { EXIT, exitFor, Failure, usageError } from "./exit.ts";
import { mailJson, mailText } from "./mail-text.ts";
import { mailboxOf, neededMailbox, participate, printed } from "./participant.ts";
import { type Shown, ShownMail } from "./shown-mail.ts";

export async function send(call: Call): Promise<void> {
  await post(call, await addressed(call, "note"));
}

export async function reply(call: Call): Promise<void> {
  const shown = new ShownMail(call.config, neededMailbox(call, "reply"));
  // Chosen before the text is read: what a slow command pipes in must not answer a later question.
  const replyTo = call.options["reply-to"]?.trim() ?? soleSubject(shown.all()).id;
  const subject = shown.get(replyTo);
  const content = await readContent(call.operands[0], call.options.attach);
  const kind = subject?.kind === "ask" ? "answer" : "note";
  await participate(call, async (conversation) => {
    if (!subject) await refuseIfUnread(conversation, replyTo);
    const outcome = await dispatch(call, conversation, { kind, to: {}, replyTo, ...content });
    // A question whose thread has ended, or whose asker was a command that has exited, can never be answered.
    const askerExited = outcome.code === "E_TARGET_DISCONNECTED" && !subject?.from.federation;
    const threadEnded = outcome.code === "E_REPLY_TARGET" || outcome.code === "E_TARGET_REBOUND";
    if (kind === "answer" && (isAccepted(outcome) || threadEnded || askerExited)) shown.remove(replyTo);
    await printReceipt(call, conversation, outcome);
  });
}

export async function ask(call: Call): Promise<void> {
  const waitMs = timeoutMs(call.options) ?? call.config.askTimeoutMs;
  if (call.options["no-wait"]) {
    neededMailbox(call, "ask --no-wait");
    if (call.options.timeout !== undefined) throw usageError("--no-wait and --timeout contradict each other.");
    return post(call, await addressed(call, "ask"));
  }
  const isTransient = !mailboxOf(call);
  const intent = await addressed(call, "ask");
  await participate(call, async (conversation) => {
    const { inbox } = conversation;
    if (isTransient) inbox.onArrival.listen((incoming) => showAside(conversation, incoming));
    const report = await conversation.deliver({
      ...scripted(call, intent),
      waitMs,
      onAskChange: (ask) => ask.state === "unanswered" && remark(`No answer yet: ${questionState(ask)}.`),
      patient: true,
    });
    const outcome = report.outcomes[0] as Outcome;
    const { wait } = report;
    if (!wait || outcome.delivery === "failed") throw undelivered(outcome);

    let { cancellation } = report;
    // With no mailbox, nobody would ever read the answer.
    if (isTransient && wait.end !== "answered" && wait.end !== "aborted" && outcome.messageId)
      cancellation = (await unlessAborted(call.signal, conversation.cancel(outcome.messageId)))?.cancellation;
    const answer =
      wait.end === "answered"
        ? wait.answer
        : inbox.waiting.find(({ message }) => message.kind === "answer" && message.replyTo === outcome.messageId);
    if (!answer) throw unanswered(outcome, wait, { waitMs, cancellation, isTransient });
    await call.print({ ...outcome, answer: mailJson(answer) }, answerText(answer));
    printed(conversation, answer);
  });
}

async function addressed({ operands: [to = "", message], options }: Call, kind: Intent["kind"]): Promise<Intent> {
  if (to.trim() === "") throw usageError("The recipient is blank. See pi-parley list.");
  return { kind, to: { to: to.trim() }, ...(await readContent(message, options.attach)) };
}

function scripted({ signal }: Call, intent: Intent): Intent {
  return { ...intent, provenance: { type: "script" }, signal };
}

function post(call: Call, intent: Intent): Promise<void> {
  return participate(call, async (conversation) =>
    printReceipt(call, conversation, await dispatch(call, conversation, intent)),
  );
}

async function dispatch(call: Call, conversation: Conversation, intent: Intent): Promise<Outcome> {
  return (await conversation.deliver(scripted(call, intent))).outcomes[0] as Outcome;
}

async function printReceipt(call: Call, conversation: Conversation, outcome: Outcome): Promise<void> {
  if (!isAccepted(outcome)) throw undelivered(outcome);
  await call.print(outcome, outcomeText(outcome));
  conversation.surfaced([outcome]);
}

/** A reply to a question that `inbox` has not recorded would go as a note, and leave its asker waiting. */
async function refuseIfUnread({ client, inbox }: Conversation, messageId: string): Promise<void> {
  for (let offered = -1; offered !== inbox.waiting.length; ) {
    offered = inbox.waiting.length;
    await client.request("ping", {});
  }
  if (inbox.has(messageId)) throw new ParleyError("E_REPLY_TARGET", `Read message ${messageId} with inbox first.`);
}

function soleSubject(candidates: Shown[]): Shown {
  if (candidates.length === 1) return candidates[0] as Shown;
  throw new ParleyError(
    "E_REPLY_TARGET",
    candidates.length === 0
      ? "There is no message to reply to. Read one with inbox first, or give --reply-to."
      : `This reply could mean several messages. Give --reply-to:\n${mailList(candidates)}`,
  );
}

/** A call with no mailbox is the only reader that a note or a question in its thread will have. */
function showAside(conversation: Conversation, incoming: Incoming): void {
  if (incoming.local || incoming.message.kind === "answer") return;
  remark(mailText(incoming));
  printed(conversation, incoming);
}

function answerText({ message: { content } }: Incoming): string {
  const attached = (content.attachments ?? []).map(
    ({ type, name, content }) => `[attached ${type} ${JSON.stringify(oneLine(name, 200))}]\n${content}`,
  );
  return [content.text, ...attached].join("\n");
}

function undelivered(outcome: Outcome): Failure {
  const { delivery, code = "E_DELIVERY_FAILED", messageId, reason = "" } = outcome;
  if (delivery === "failed") return new Failure(exitFor(code), code, `Not sent. ${reason}`, outcome);
  return new Failure(EXIT.unknown, code, `Message ${messageId} may or may not arrive. ${reason}`, outcome);
}

function unanswered(
  outcome: Outcome,
  wait: WaitEnd,
  { waitMs, cancellation, isTransient }: { waitMs: number; cancellation?: Cancellation; isTransient: boolean },
): Failure {
  const asked = quoteName(outcome.recipient ?? { id: outcome.to });
  const fate =
    isTransient || wait.end === "aborted"
      ? `The question ${!cancellation || cancellation === "unknown" ? "could not be" : "was"} withdrawn.`
      : "The question stays open, and its answer will come to the inbox.";
  const state = "state" in wait && wait.state ? ` (${questionState(wait)})` : "";
  const owed =
    wait.end === "ring" && wait.owed
      ? ` ${quoteName(wait.owed.from)} waits for an answer to ${wait.owed.messageId}.`
      : "";
  const reasons: Partial<Record<WaitEnd["end"], string>> = {
    timeout: `${asked} did not answer within ${duration(waitMs)}${state}. ${fate}`,
    away: `${asked} left without answering. ${fate}`,
    ring: `Each was waiting on the other.${owed} ${fate}${isTransient ? " Use --as to be able to reply." : " Read the inbox, and reply."}`,
    aborted: `Interrupted. ${fate}`,
  };
  return new Failure(
    wait.end === "timeout" ? EXIT.timeout : EXIT.unanswered,
    wait.end === "timeout" ? "E_TIMEOUT" : "E_UNANSWERED",
    reasons[wait.end] ?? `No answer can come: the question ended as ${wait.end}.`,
    { ...outcome, waitEnd: wait.end, cancellation },
  );
}
