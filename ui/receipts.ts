/** What became of a message, in words for the person who wrote it. */
import type { ThemeColor } from "@mariozechner/pi-coding-agent";
import { nameKey, PERSON } from "../broker/protocol/names.ts";
import { isAccepted, type Outcome } from "../conversation/intent.ts";
import { duration } from "../lib/text.ts";
import { partyText } from "../log/text.ts";
import type { Cancellation, Party, Urgency } from "../types.ts";
import { compactionText, label } from "./lines.ts";
import { someOf } from "./peer.ts";

const MAX_LISTED = 4;

export type StatusLine = [ThemeColor, string];

export interface Withdrawal {
  outcome: Outcome;
  cancellation?: Cancellation;
  reason?: string;
}

/** A refusal names no recipient, only the ID that was addressed. This puts the name in its place. */
export function named(outcomes: Outcome[], addressed: Party[]): Outcome[] {
  return outcomes.map((outcome) => {
    const party = addressed.length === 1 ? addressed[0] : addressed.find(({ id }) => id === outcome.to);
    return party ? { ...outcome, to: partyText(party) } : outcome;
  });
}

export function recipientName({ recipient, to }: Pick<Outcome, "recipient" | "to">): string {
  return recipient ? partyText(recipient) : label(to);
}

/** Also true before the receipt has come, when only the address is known. */
export function isToPerson({ recipient, to = "" }: Partial<Outcome>): boolean {
  return (recipient?.id ?? nameKey(to)) === PERSON;
}

export function queuedText({ queuedBecause, recipient }: Partial<Outcome>): string {
  if (recipient?.role === "mailbox") return "reads its mail when it next runs";
  return queuedBecause === "silent" ? "is not responding" : "is offline";
}

/** What a delivered message does to its reader, where that is not the usual. */
export function effectText(outcome: Partial<Outcome>, urgency: Urgency | undefined): string | undefined {
  const { interrupted, quiet, resting, busy } = outcome;
  if (interrupted) return "it goes before its model at once";
  const notes = [
    urgency === "interrupt" && "sent as normal mail, with no interrupt",
    (quiet || resting) && "it starts no turn",
    busy && `busy in ${label(busy.activity)} for ${duration(busy.forMs)}`,
  ];
  return notes.filter(Boolean).join("; ") || undefined;
}

/** Failures come first, and plain deliveries share a line. */
export function receiptLines(outcomes: Outcome[], urgency?: Urgency): StatusLine[] {
  const isPlain = (outcome: Outcome): boolean =>
    outcome.delivery === "delivered" && (outcomes.length > MAX_LISTED || !effectText(outcome, urgency));
  const others = outcomes.filter((one) => !isPlain(one)).sort((a, b) => Number(isAccepted(a)) - Number(isAccepted(b)));
  const lines = others.slice(0, MAX_LISTED).map((outcome) => receiptLine(outcome, urgency));
  const unlisted = others.slice(MAX_LISTED);
  if (unlisted.length > 0)
    lines.push(["warning", `… and ${unlisted.length} more, ${unlisted.filter(isAccepted).length} of them accepted.`]);
  const delivered = outcomes.filter(isPlain).map(recipientName);
  if (delivered.length > 0) lines.push(["success", `✓ Delivered to ${someOf(delivered)}.`]);
  for (const { peerCompaction } of outcomes)
    if (peerCompaction) lines.push(["warning", compactionText(peerCompaction)]);
  return lines;
}

function receiptLine(outcome: Outcome, urgency: Urgency | undefined): StatusLine {
  const name = recipientName(outcome);
  const reason = label(outcome.reason ?? "", 400);
  switch (outcome.delivery) {
    case "delivered": {
      const effect = effectText(outcome, urgency) ?? "";
      return ["success", `✓ Delivered to ${name}. ${effect.charAt(0).toUpperCase()}${effect.slice(1)}.`];
    }
    case "queued":
      return ["warning", `○ Queued for ${name}, which ${queuedText(outcome)}. It is kept for 24 hours.`];
    case "failed":
      return ["error", `✗ Not sent to ${name}. ${reason}`];
    case "unknown":
      return ["warning", `? It may or may not reach ${name}. ${reason}`];
  }
}

export function withdrawalLines(withdrawals: Withdrawal[]): StatusLine[] {
  const whose = (...wanted: (Cancellation | undefined)[]): Withdrawal[] =>
    withdrawals.filter(({ cancellation }) => wanted.includes(cancellation));
  const line = (colour: ThemeColor, group: Withdrawal[], words: (names: string) => string): StatusLine[] =>
    group.length > 0 ? [[colour, words(someOf(group.map(({ outcome }) => recipientName(outcome))))]] : [];
  const unsure = whose("unknown", undefined);
  return [
    ...line(
      "error",
      unsure,
      (names) => `? It may not be withdrawn from ${names}. ${label(unsure[0]?.reason ?? "", 400)}`,
    ),
    ...line(
      "warning",
      whose("withdrawal_requested"),
      (names) => `Withdrawn. ${names} had it already, and will be told.`,
    ),
    ...line("success", whose("removed_from_mailbox", "not_delivered"), (names) => `Withdrawn before ${names} saw it.`),
  ];
}
