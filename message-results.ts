/** Outcomes as a model reads them. Each says what is known, and what to do next. */

import { quoteName } from "./broker/protocol/names.ts";
import type { WaitEnd } from "./conversation/asks.ts";
import type { CancelReport } from "./conversation/conversation.ts";
import { type Intent, isAccepted, type Outcome, type Report } from "./conversation/intent.ts";
import { batchText, compactionNotice } from "./conversation/text/envelope.ts";
import { REMOTE_AWAY } from "./conversation/text/notices.ts";
import { oneLine } from "./lib/text.ts";
import type { LaunchReport } from "./project-agent.ts";
import type { AskState, Cancellation, ErrorCode } from "./types.ts";

export interface Result {
  text: string;
  /** JSON values only. `error: true` marks a failed call. */
  details: Record<string, unknown>;
}

const MAX_GROUP_LINES = 40;
const RETRYABLE = new Set<ErrorCode | undefined>([
  "E_NOT_CONNECTED",
  "E_MAILBOX_FULL",
  "E_STORAGE",
  "E_DELIVERY_FAILED",
  "E_TARGET_REBOUND",
  "E_TARGET_DISCONNECTED",
]);

export const ASK_STATE_WORDS: Record<AskState | "waiting" | "sending", string> = {
  waiting: "waiting on somebody else",
  sending: "not yet confirmed",
  queued: "queued, not yet received",
  received: "received, not yet shown",
  shown: "shown",
  reminded: "shown, and reminded once",
  unanswered: "shown, but the session is idle and has not replied",
  away: "the session has left",
  ring: "in a ring of waits",
  foreign: "asked before a fork, so its answer goes to the original session",
  closed: "closed",
};

const CANCELLATION_WORDS: Record<Cancellation, string> = {
  removed_from_mailbox: "was removed from the mailbox, and will never be shown",
  not_delivered: "was never delivered, so there is nothing to withdraw",
  withdrawal_requested: "had already left, so its recipient is being told that it is withdrawn. That undoes no work",
  unknown: "may or may not have been delivered or withdrawn",
};

const LAUNCH_WORDS: Record<LaunchReport["outcome"], string> = {
  "request-accepted": "the launcher accepted the request",
  "command-started": "the command started",
  "not-started": "not started",
  unknown: "the launcher may or may not have the request",
};

/** `sender` is the name under which the messages went. */
export function deliveryResult(intent: Intent, report: Report, sender: string, now: number): Result {
  const { text, details } =
    Array.isArray(intent.to) || intent.to === "everyone"
      ? groupResult(intent, report, sender)
      : singleResult(intent, report, sender, now);
  return { text, details: { ...details, senderIdentity: sender } };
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

/** One outcome in a sentence or two. */
export function outcomeText(outcome: Outcome): string {
  const { delivery, messageId, recipient, reason = "", peerCompaction } = outcome;
  const to = quoteName(recipient ?? { id: outcome.to });
  const why = outcome.queuedBecause === "silent" ? "is connected but not responding" : "is offline";
  const sentences = {
    delivered: `Delivered to ${to}: message ${messageId}.`,
    queued: `Queued for ${to}, which ${why}: message ${messageId} is kept for up to 24 hours.`,
    failed: `Not sent to ${to}. ${reason}`,
    unknown: `Message ${messageId} to ${to} may or may not arrive. ${reason} Do not just send it again: cancel it, or mark the new one with retryOf.`,
  };
  const resting =
    outcome.resting &&
    "After many notes in a row it no longer wakes for yours, and will see this on its next run. Do not answer courtesies.";
  return [sentences[delivery], resting, peerCompaction && compactionNotice(peerCompaction)].filter(Boolean).join(" ");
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

function singleResult(
  intent: Intent,
  { outcomes, launch, wait, cancellation }: Report,
  sender: string,
  now: number,
): Result {
  const outcome = outcomes[0] as Outcome;
  const accepted = isAccepted(outcome);
  const answer = wait?.end === "answered" ? wait.answer : undefined;
  const lines = launch ? [launchText(launch)] : [];
  const details: Result["details"] = {
    ...outcomeDetails(outcome),
    replyTo: intent.replyTo,
    cancellation,
    ...(launch && launchDetails(launch, accepted)),
  };

  const from = outcome.delivery === "failed" ? "" : ` Sent as ${JSON.stringify(sender)}.`;
  if (answer && !accepted)
    lines.push(`Question ${outcome.messageId} was answered, though its receipt never came.${from}`);
  else lines.push(outcomeText(outcome) + from);

  if (answer) {
    lines.push(batchText([answer], { now, replyHint: false }));
    Object.assign(details, { replyMessageId: answer.message.id, answer });
  } else if (wait && outcome.delivery !== "failed") {
    lines.push(
      wait.end === "away" && outcome.recipient?.federation
        ? `That session ${REMOTE_AWAY}`
        : waitText(wait, cancellation),
    );
    Object.assign(details, { error: true, waitEnd: wait.end, deliveryState: "state" in wait ? wait.state : undefined });
  } else {
    if (intent.kind === "ask" && accepted)
      lines.push("The answer will arrive as a message. Carry on, and do not poll.");
    Object.assign(details, {
      error: !accepted || undefined,
      nonBlocking: (intent.kind === "ask" && !wait) || undefined,
    });
  }
  return { text: lines.join("\n"), details };
}

function waitText(wait: WaitEnd, cancellation: Cancellation = "unknown"): string {
  const staysOpen = "The question stays open, and a late answer will arrive as a message.";
  switch (wait.end) {
    case "answered":
      return "It was answered.";
    case "timeout":
      return `No answer came in time (${ASK_STATE_WORDS[wait.state ?? "sending"]}). ${staysOpen} Carry on, or cancel it.`;
    case "away":
      return `That session left without answering. ${staysOpen} Ask somebody else, or carry on.`;
    case "closing":
      return `This session stopped waiting because it reloaded, ended or lost its ID. ${staysOpen}`;
    case "ring":
      return `The wait was ended because sessions were waiting on each other: ${quoteName(wait.owed.from)} is waiting on you. Reply to its question ${wait.owed.messageId} first. ${staysOpen}`;
    case "aborted":
      return `The wait was interrupted. The question ${CANCELLATION_WORDS[cancellation]}.`;
    case "cancelled":
    case "superseded":
    case "expired":
      return `The question ${wait.end === "expired" ? "" : "was "}${wait.end} before an answer came.`;
    case "failed":
      return "The broker never accepted the question. Ask again.";
    case "lost":
      return "The broker no longer has the question, so no answer can come. Ask again.";
  }
}

function groupResult({ to }: Intent, { outcomes, duplicates }: Report, sender: string): Result {
  const accepted = outcomes.filter(isAccepted).length;
  const unknown = outcomes.filter(({ delivery }) => delivery === "unknown").length;
  // In a long list, whatever needs a decision comes first.
  const rank = ({ delivery }: Outcome): number => ["unknown", "failed", "queued", "delivered"].indexOf(delivery);
  const listed =
    outcomes.length > MAX_GROUP_LINES
      ? outcomes.toSorted((a, b) => rank(a) - rank(b)).slice(0, MAX_GROUP_LINES)
      : outcomes;
  const lines = [
    `Accepted for ${accepted} of ${outcomes.length}, as ${JSON.stringify(sender)}.${duplicates > 0 ? ` ${duplicates} more named a session twice.` : ""}`,
    ...listed.map((outcome) => `- ${outcomeText(outcome)}`),
  ];
  if (listed.length < outcomes.length) lines.push(`- ${outcomes.length - listed.length} more are not listed.`);
  if (accepted > 0 && accepted < outcomes.length)
    lines.push("The accepted ones stand. Do not send to the whole group again.");
  return {
    text: lines.join("\n"),
    details: {
      batch: true,
      broadcast: to === "everyone",
      requestedTargetCount: outcomes.length + duplicates,
      recipientCount: outcomes.length,
      acceptedCount: accepted,
      failedCount: outcomes.length - accepted - unknown,
      unknownCount: unknown,
      duplicateCount: duplicates,
      allAccepted: accepted === outcomes.length,
      outcomes: outcomes.map((outcome) => ({ ...outcomeDetails(outcome), targetId: outcome.recipient?.id })),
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
