/** The commands that block: on an answer, or on a session. */
import { quoteName } from "../broker/protocol/names.ts";
import { isStalled } from "../broker/protocol/question-status.ts";
import type { OpenAsk } from "../conversation/asks.ts";
import type { Outcome } from "../conversation/intent.ts";
import { recipientOf, watchText } from "../conversation/text/notices.ts";
import { questionState } from "../conversation/text/question-state.ts";
import type { WaitEnd } from "../conversation/waits.ts";
import { unlessAborted } from "../lib/async.ts";
import { duration } from "../lib/text.ts";
import { type Cancellation, type Incoming, ParleyError } from "../types.ts";
import { type Call, remark } from "./call.ts";
import { EXIT, Failure, usageError } from "./exit.ts";
import { bareText, mailJson, mailText } from "./mail-text.ts";
import { mailboxOf, neededMailbox } from "./mailbox.ts";
import { timeoutMs } from "./options.ts";
import { type Participant, participate } from "./participant.ts";
import { addressed, post, undelivered } from "./send.ts";

const STAYS_OPEN = "The question stays open, and its answer will come to the inbox.";

export async function ask(call: Call): Promise<number> {
  const waitMs = timeoutMs(call.options) ?? call.config.askTimeoutMs;
  if (call.options["no-wait"]) {
    neededMailbox(call.options, "ask --no-wait");
    if (call.options.timeout !== undefined) throw usageError("--no-wait and --timeout contradict each other.");
    return post(call, await addressed(call, "ask"));
  }
  const isTransient = !mailboxOf(call.options);
  const intent = await addressed(call, "ask");
  return participate(call, { consumes: isTransient ? "mail" : "answers" }, async (participant) => {
    const { conversation } = participant;
    const { signal } = call;
    if (isTransient) conversation.inbox.onArrival.listen((incoming) => showAside(participant, incoming));
    const report = await conversation.deliver({
      ...intent,
      waitMs,
      signal,
      patient: true,
      onAskChange: stallPrinter(),
    });
    return call.reportEach(report.outcomes, async (outcome, index) => {
      const wait = report.wait ?? report.waits?.[index];
      const { messageId, delivery } = outcome;
      if (!wait || !messageId || delivery === "failed") throw undelivered(outcome);
      // With no mailbox, nobody would ever read a late answer.
      const mustWithdraw = isTransient && wait.end !== "answered" && wait.end !== "aborted" && !isClosed(wait);
      const { cancellation } = mustWithdraw
        ? ((await unlessAborted(signal, conversation.cancel(messageId))) ?? {})
        : report;
      if (await printAnswer(call, participant, outcome, wait)) return;
      const withdrawal = isTransient || wait.end === "aborted" ? (cancellation ?? "unknown") : undefined;
      throw unanswered(outcome, wait, { waitMs, withdrawal, isTransient });
    });
  });
}

export function wait(call: Call): Promise<void> {
  const waitMs = timeoutMs(call.options) ?? call.config.askTimeoutMs;
  const session = call.operands[0]?.trim();
  const question = call.options.question?.trim();
  if (question && session === undefined) return waitForAnswer(call, question, waitMs);
  if (session && question === undefined) return waitForSession(call, session, waitMs);
  throw usageError("wait needs either a session, or --question ID with --as NAME.");
}

/** It handles no signal, because the question was asked by another call and stays open. */
function waitForAnswer(call: Call, messageId: string, waitMs: number): Promise<void> {
  neededMailbox(call.options, "wait --question");
  return participate(call, { consumes: "answers", recalls: true }, async (participant) => {
    const { asks, client, history, waits } = participant.conversation;
    const sent = history.sent(messageId);
    if (sent?.kind !== "ask")
      throw new ParleyError("E_MESSAGE_NOT_FOUND", `${messageId} is not the ID of a question that this mailbox asked.`);
    const waiting = asks.wait(messageId, { timeoutMs: waitMs, patient: true, onChange: stallPrinter() });
    await client.request("ping", {});
    asks.restate(messageId);
    // An answer that the broker holds arrives before this list does.
    const open = await client.request("questions", {});
    if (!open.some((question) => question.messageId === messageId)) waits.end(messageId, { end: "lost" });
    const end = await waiting;
    const outcome: Outcome = {
      to: sent.to,
      messageId,
      delivery: sent.delivery ?? "unknown",
      recipient: sent.recipient,
    };
    if (!(await printAnswer(call, participant, outcome, end))) throw unanswered(outcome, end, { waitMs });
  });
}

function waitForSession(call: Call, to: string, waitMs: number): Promise<void> {
  return participate(call, { consumes: "nothing" }, async ({ conversation: { client, watches } }) => {
    const [found] = await client.request("resolve", { targets: [{ to }] });
    if (!found || "code" in found) throw new ParleyError(found?.code ?? "E_PROTOCOL", found?.reason ?? "No result.");
    const { id, name, cwd, role = "session" } = found.session;
    const session = { id, name, cwd };
    if (role !== "session") throw usageError(`${quoteName(session)} is not a session, so it is never idle.`);
    const { end } = found.online ? await watches.wait(session, { timeoutMs: waitMs }) : { end: "gone" as const };
    if (end === "idle" || end === "gone") return call.print({ session, state: end }, watchText(session, end));
    if (end === "timeout") throw new Failure(EXIT.timeout, "E_TIMEOUT", watchText(session, end), { session });
    const reason = `${quoteName(session)} is waiting on this call. Read the inbox, and reply.`;
    throw new Failure(EXIT.unanswered, "E_UNANSWERED", reason, { session, waitEnd: end });
  });
}

/** Tells the person once of each cause. A script goes on waiting, since somebody may yet start the session. */
function stallPrinter(): (ask: OpenAsk) => void {
  const told = new Map<string, string>();
  return (ask) => {
    const text = `No answer yet from ${quoteName(recipientOf(ask))}: ${questionState(ask)}.`;
    if (isStalled(ask) && told.get(ask.messageId) !== text) remark(text);
    told.set(ask.messageId, text);
  };
}

/** Says whether there was an answer. It may have come just after the wait ended. */
async function printAnswer(call: Call, participant: Participant, outcome: Outcome, wait: WaitEnd): Promise<boolean> {
  const { waiting } = participant.conversation.inbox;
  const isAnswer = ({ message }: Incoming): boolean =>
    message.kind === "answer" && message.replyTo === outcome.messageId;
  const answer = wait.end === "answered" ? wait.answer : waiting.find(isAnswer);
  if (!answer) return false;
  // In a group each answer is framed, so that none can pass for another's.
  await call.printMail(
    { ...outcome, answer: mailJson(answer) },
    call.options.also ? mailText(answer) : bareText(answer),
  );
  participant.printed(answer);
  return true;
}

/** A call with no mailbox is the only reader that a note or a question in its thread will have. */
function showAside({ printed }: Pick<Participant, "printed">, incoming: Incoming): void {
  if (incoming.local || incoming.message.kind === "answer") return;
  remark(mailText(incoming));
  printed(incoming);
}

function isClosed(wait: WaitEnd): boolean {
  return "final" in wait && wait.final === true;
}

function unanswered(
  outcome: Outcome,
  wait: WaitEnd,
  { waitMs, withdrawal, isTransient }: { waitMs: number; withdrawal?: Cancellation; isTransient?: boolean },
): Failure {
  const asked = quoteName(recipientOf(outcome));
  const withdrawn = `The question ${withdrawal === "unknown" ? "could not be" : "was"} withdrawn.`;
  const fate = isClosed(wait) ? "No answer can come." : withdrawal ? withdrawn : STAYS_OPEN;
  const state = "state" in wait && wait.state ? ` (${questionState(wait)})` : "";
  const cause = "cause" in wait ? wait.cause : undefined;
  const owed = wait.end === "ring" && wait.owed;
  const debt = owed ? ` ${quoteName(owed.from)} waits for an answer to ${owed.messageId}.` : "";
  const cure = isTransient ? "Use --as to be able to reply." : "Read the inbox, and reply.";
  const reasons: Partial<Record<WaitEnd["end"], string>> = {
    timeout: `${asked} did not answer within ${duration(waitMs)}${state}. ${fate}`,
    away: `${asked} left without answering${cause ? state : ""}. ${fate}`,
    stalled: `${asked} has not answered${state}. ${fate}`,
    taken: `${asked} answered, but another call under this name, such as inbox, took the answer.`,
    ring: `Each was waiting on the other.${debt} ${fate} ${cure}`,
    aborted: `Interrupted. ${fate}`,
    lost: `The question to ${asked} is no longer open.`,
  };
  const isTimeout = wait.end === "timeout";
  return new Failure(
    isTimeout ? EXIT.timeout : EXIT.unanswered,
    isTimeout ? "E_TIMEOUT" : "E_UNANSWERED",
    reasons[wait.end] ?? `No answer can come from ${asked}: the question ended as ${wait.end}.`,
    { ...outcome, waitEnd: wait.end, cause, cancellation: withdrawal },
  );
}
