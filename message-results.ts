/** Outcomes as a model reads them. Each puts the answer first, says each fact once, and says what to do next. */
import { quoteName } from "./broker/protocol/names.ts";
import { type Intent, isAccepted, type Outcome, type Report } from "./conversation/intent.ts";
import type { CancelReport } from "./conversation/sent-mail.ts";
import { fitBatch } from "./conversation/text/batch.ts";
import { compactionNotice } from "./conversation/text/envelope.ts";
import { recipientOf, stallText, watchText } from "./conversation/text/notices.ts";
import { questionState } from "./conversation/text/question-state.ts";
import type { WaitEnd } from "./conversation/waits.ts";
import { duration, oneLine } from "./lib/text.ts";
import type { LaunchReport } from "./project-agent.ts";
import type { Cancellation, ErrorCode, Incoming, Party, Urgency } from "./types.ts";

export interface Result {
  text: string;
  /** JSON values only. `error: true` marks a failed call. */
  details: Record<string, unknown>;
  /** The incoming mail that `text` carries. */
  mail?: Incoming[];
  /** Nothing in `text` needs the model's attention, so its turn may end here. */
  isRoutine?: boolean;
}

export interface ResultOptions {
  now: number;
  /** The bytes that mail in the result may take. */
  room: number;
}

const MAX_GROUP_LINES = 40;
const STAYS_OPEN = "The question stays open, and a late answer will arrive as a message.";
const RETRYABLE = new Set<ErrorCode | undefined>([
  "E_NOT_CONNECTED",
  "E_MAILBOX_FULL",
  "E_STORAGE",
  "E_DELIVERY_FAILED",
  "E_TARGET_REBOUND",
  "E_TARGET_DISCONNECTED",
]);

const CANCELLATION_WORDS: Record<Cancellation, string> = {
  removed_from_mailbox: "was removed from the mailbox, and will never be shown",
  not_delivered: "was never delivered, so there is nothing to withdraw",
  withdrawal_requested: "had already left, so its recipient is being told that it is withdrawn. That undoes no work",
  unknown: "may or may not have been delivered or withdrawn",
};

const YIELDED_TO = {
  person: "a message from your user",
  interrupt: "an urgent message",
  subagent: "a request from your subagent",
};

const LAUNCH_WORDS: Record<LaunchReport["outcome"], string> = {
  "request-accepted": "the launcher accepted the request",
  "command-started": "the command started",
  "not-started": "not started",
  unknown: "the launcher may or may not have the request",
};

export function deliveryResult(intent: Intent, report: Report, options: ResultOptions): Result {
  const isGroup = Array.isArray(intent.to) || intent.to === "everyone";
  const result = isGroup ? groupResult(intent, report, options) : singleResult(intent, report, options);
  const isRoutine =
    intent.waitMs === undefined &&
    !report.launch &&
    report.outcomes.every((outcome) => needsNoDecision(outcome, intent));
  return { ...result, isRoutine };
}

export function cancelResult(report: CancelReport): Result {
  const { messageId, cancellation, reason = "" } = report;
  if (!cancellation) return { text: reason, details: { error: true, code: report.code, reason } };
  const unknown = cancellation === "unknown";
  return {
    text: `Message ${messageId} ${CANCELLATION_WORDS[cancellation]}.${unknown ? ` ${reason}` : ""}`,
    details: { ...outcomeDetails(report), cancellation, error: unknown || undefined },
  };
}

/** One outcome in a sentence or two. `urgency` is what the sender asked for. */
export function outcomeText(outcome: Outcome, urgency?: Urgency): string {
  const { delivery, messageId, recipient, reason = "", peerCompaction } = outcome;
  const to = quoteName(recipientOf(outcome));
  const absence = outcome.queuedBecause === "silent" ? "is connected but not responding" : "is offline";
  const why = recipient?.role === "mailbox" ? "is a script that is not running" : absence;
  const sentences = {
    delivered: `Delivered ${messageId} to ${to}.`,
    queued: `Queued for ${to}, which ${why}: message ${messageId} is kept for up to 24 hours.`,
    failed: `Not sent${outcome.to === "the thread" && !recipient ? "" : ` to ${to}`}. ${reason}`,
    unknown: `Message ${messageId} to ${to} may or may not arrive. ${reason} Do not just send it again: cancel it, or mark the new one with retryOf.`,
  };
  if (recipient?.role === "person" && isAccepted(outcome)) return `Left for your user: ${messageId}.`;
  const remarks = isAccepted(outcome) ? readerRemarks(outcome, urgency) : [];
  return [sentences[delivery], ...remarks, peerCompaction && compactionNotice(peerCompaction)]
    .filter(Boolean)
    .join(" ");
}

/** How one wait ended: the answer, or why there is none. */
export function waitResult(
  wait: WaitEnd,
  { party, messageId, cancellation }: { party: Party; messageId?: string; cancellation?: Cancellation },
  { now, room }: ResultOptions,
): Result {
  const carried = wait.end === "answered" ? [wait.answer] : ("notes" in wait && wait.notes) || [];
  // An answer is always named. A note that does not fit stays in the inbox.
  const limit = wait.end === "answered" ? Number.POSITIVE_INFINITY : room;
  const parts = fitBatch(carried, { now, replyHint: false, isDirect: true, about: messageId, limit, target: room });
  const mail = parts.map(({ incoming }) => incoming);
  const texts = parts.map(({ text }) => text);
  if (wait.end === "answered")
    return { text: texts.join("\n"), details: { replyMessageId: wait.answer.message.id, answer: wait.answer }, mail };
  const withNotice = "notice" in wait && wait.notice ? [...mail, wait.notice] : mail;
  const succeeded = wait.end === "idle" || wait.end === "gone" || wait.end === "yielded";
  return {
    text: [...texts, waitText(wait, party, messageId, cancellation)].join("\n"),
    details: {
      error: !succeeded || undefined,
      waitEnd: wait.end,
      deliveryState: "state" in wait ? wait.state : undefined,
      cause: "cause" in wait ? wait.cause : undefined,
      ...carriedDetails(withNotice),
    },
    mail: withNotice,
  };
}

/** A result's `details` record what it carried, which is how a host knows that the model has it. */
function carriedDetails(carried: Incoming[]): Result["details"] {
  const [mail, notices] = [false, true].map((isLocal) => carried.filter(({ local = false }) => local === isLocal));
  return { mail: mail?.length ? mail : undefined, notices: notices?.length ? notices : undefined };
}

function readerRemarks({ resting, quiet, interrupted, busy, delivery }: Outcome, urgency?: Urgency): string[] {
  if (interrupted) return ["It interrupts whatever the reader is doing."];
  const remarks = urgency === "interrupt" ? ["It went as normal mail, because it may not interrupt that reader."] : [];
  if (resting)
    remarks.push(
      "After many messages with no work in between, it no longer wakes for yours, and will see this on its next run. Do not answer courtesies.",
    );
  else if (busy) remarks.push(`It is busy (${oneLine(busy.activity, 60)}, for ${duration(busy.forMs)}).`);
  else if (quiet && urgency !== "quiet" && delivery === "delivered")
    remarks.push("Mail does not wake it, so it reads this on its next turn.");
  return remarks;
}

function needsNoDecision(outcome: Outcome, { urgency }: Intent): boolean {
  const wasDowngraded = urgency === "interrupt" && !outcome.interrupted;
  return isAccepted(outcome) && !wasDowngraded && !outcome.peerCompaction;
}

function outcomeDetails(outcome: Omit<Outcome, "to">): Result["details"] {
  const { delivery, code } = outcome;
  return {
    ...outcome,
    delivered: isAccepted(outcome),
    outcomeKnown: delivery !== "unknown",
    retryable: delivery === "failed" && RETRYABLE.has(code),
  };
}

/** What became of one message, and of the wait for its answer. */
function exchangeResult(
  outcome: Outcome,
  wait: WaitEnd | undefined,
  { urgency, cancellation }: { urgency?: Urgency; cancellation?: Cancellation },
  options: ResultOptions,
): Result {
  const details = outcomeDetails(outcome);
  const { messageId, delivery, peerCompaction } = outcome;
  if (!wait || delivery === "failed")
    return { text: outcomeText(outcome, urgency), details: { ...details, error: !isAccepted(outcome) || undefined } };

  const result = waitResult(wait, { party: recipientOf(outcome), messageId, cancellation }, options);
  const lines = [result.text];
  if (wait.end !== "answered") lines.push(outcomeText({ ...outcome, busy: undefined, quiet: undefined }, urgency));
  else if (!isAccepted(outcome)) lines.push(`Question ${messageId} was answered, though its receipt never came.`);
  else if (peerCompaction && !wait.answer.peerCompaction) lines.push(compactionNotice(peerCompaction));
  return { ...result, text: lines.join("\n"), details: { ...details, ...result.details } };
}

function singleResult(intent: Intent, report: Report, options: ResultOptions): Result {
  const { outcomes, launch, wait, cancellation } = report;
  const outcome = outcomes[0] as Outcome;
  const accepted = isAccepted(outcome);
  // An asker is usually busy waiting for this very answer.
  const worded = intent.kind === "answer" ? { ...outcome, busy: undefined } : outcome;
  const result = exchangeResult(worded, wait, { urgency: intent.urgency, cancellation }, options);
  const nonBlocking = intent.kind === "ask" && !wait;
  const lines = [
    launch && launchText(launch),
    result.text,
    nonBlocking && accepted && "The answer will arrive as a message. Do not poll.",
  ];
  const details = {
    ...result.details,
    replyTo: intent.replyTo,
    cancellation,
    nonBlocking: nonBlocking || undefined,
    ...(launch && launchDetails(launch, accepted)),
  };
  return { ...result, text: lines.filter(Boolean).join("\n"), details };
}

function waitText(wait: WaitEnd, party: Party, messageId?: string, cancellation?: Cancellation): string {
  const staysOpen = messageId ? ` ${STAYS_OPEN}` : "";
  switch (wait.end) {
    case "answered":
      return "It was answered.";
    case "idle":
    case "gone":
      return watchText(party, wait.end);
    case "timeout":
      return messageId
        ? `No answer came from ${quoteName(party)} in time (${questionState(wait)}). ${STAYS_OPEN} Carry on, or cancel it.`
        : watchText(party, "timeout");
    case "stalled":
    case "away":
      return stallText(party, wait);
    case "yielded":
      return `The wait gave way to ${YIELDED_TO[wait.to]}.${staysOpen}`;
    case "closing":
      return `This session stopped waiting because it reloaded, ended or lost its ID.${staysOpen}`;
    case "ring": {
      const { owed } = wait;
      const cure = owed
        ? `: ${quoteName(owed.from)} is waiting on you. Reply to its question ${owed.messageId} first`
        : "";
      return `The wait was ended because sessions were waiting on each other${cure}.${staysOpen}`;
    }
    case "aborted":
      return `The wait was interrupted.${cancellation ? ` The question ${CANCELLATION_WORDS[cancellation]}.` : staysOpen}`;
    case "cancelled":
    case "superseded":
    case "expired":
      return `The question ${wait.end === "expired" ? "" : "was "}${wait.end} before an answer came.`;
    case "taken":
      return "Another command of this mailbox has read the answer.";
    case "failed":
      return "The broker never accepted the question. Ask again.";
    case "lost":
      return "The broker no longer has the question, so no answer can come. Ask again.";
  }
}

function groupResult(intent: Intent, report: Report, options: ResultOptions): Result {
  const { outcomes, duplicates, waits, cancellation } = report;
  const share = { ...options, room: options.room / outcomes.length };
  const results = outcomes.map((outcome, index) => ({
    outcome,
    ...exchangeResult(outcome, waits?.[index], { urgency: intent.urgency, cancellation }, share),
  }));
  const accepted = outcomes.filter(isAccepted).length;
  const unknown = outcomes.filter(({ delivery }) => delivery === "unknown").length;
  const answered = waits?.filter((wait) => wait?.end === "answered").length;
  const mail = results.flatMap((result) => result.mail ?? []);

  // Answers come first. In a long list of receipts, whatever needs a decision does.
  const rank = ({ outcome, details }: (typeof results)[number]): number =>
    waits ? Number(!details.answer) : ["unknown", "failed", "queued", "delivered"].indexOf(outcome.delivery);
  const ordered = waits || results.length > MAX_GROUP_LINES ? results.toSorted((a, b) => rank(a) - rank(b)) : results;
  const lines = [
    `${waits ? `Answered by ${answered}` : `Accepted for ${accepted}`} of ${outcomes.length}.${duplicates > 0 ? ` ${duplicates} more named a session twice.` : ""}`,
    ...ordered
      .slice(0, MAX_GROUP_LINES)
      .map(({ text, details }) => (details.answer || details.mail ? text : `- ${text.replaceAll("\n", " ")}`)),
    results.length > MAX_GROUP_LINES && `- ${results.length - MAX_GROUP_LINES} more are not listed.`,
    accepted > 0 && accepted < outcomes.length && "The accepted ones stand. Do not send to the whole group again.",
    intent.kind === "ask" && !waits && accepted > 0 && "The answers will arrive as messages. Do not poll.",
  ];
  return {
    text: lines.filter(Boolean).join("\n"),
    mail,
    details: {
      batch: true,
      broadcast: intent.to === "everyone",
      requestedTargetCount: outcomes.length + duplicates,
      recipientCount: outcomes.length,
      acceptedCount: accepted,
      answeredCount: answered,
      failedCount: outcomes.length - accepted - unknown,
      unknownCount: unknown,
      duplicateCount: duplicates,
      allAccepted: accepted === outcomes.length,
      outcomes: results.map(
        ({ outcome, details: { answer: _answer, mail: _mail, notices: _notices, error: _error, ...details } }) => ({
          ...details,
          targetId: outcome.recipient?.id,
        }),
      ),
      ...carriedDetails(mail),
      error: accepted === 0 || undefined,
    },
  };
}

function launchText({ root, outcome, session }: LaunchReport): string {
  const registration = session ? `${quoteName(session)} joined there, probably from this launch` : "none";
  return `Launch in ${JSON.stringify(oneLine(root))}: ${LAUNCH_WORDS[outcome]}.${outcome === "not-started" ? "" : `\nRegistration: ${registration}.`}`;
}

function launchDetails({ root, outcome, launcher, session }: LaunchReport, accepted: boolean): Result["details"] {
  if (accepted) return { openedProjectPane: true, projectRoot: root, projectLauncher: launcher };
  const stage = session ? "delivery" : outcome === "not-started" ? "launch" : "registration";
  return { projectLaunch: { root, outcome, launcher, stage, sessionId: session?.id } };
}
