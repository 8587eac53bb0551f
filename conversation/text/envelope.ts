/** Incoming mail as a model reads it. Parley's own lines are in brackets, and a peer's are quoted. */

import { quoteName } from "../../broker/protocol/names.ts";
import { cut, duration, oneLine } from "../../lib/text.ts";
import type { Incoming, Message, PeerCompaction } from "../../types.ts";
import { hasCompacted, quoted } from "./peer-text.ts";

/** About 30,000 tokens. A larger batch is cut, so that mail cannot fill a model's context by itself. */
const BATCH_CHARACTERS = 120_000;
const MIN_SHARE = 100;
const WAITED_MS = 10_000;
const KIND_WORDS = { note: "note", ask: "question", answer: "answer" } as const;

export interface EnvelopeOptions {
  now: number;
  replyHint: boolean;
}

export function batchText(mail: Incoming[], options: EnvelopeOptions): string {
  const bodies = mail.map(({ message }) => bodyOf(message));
  const share = fairShare(bodies.map(({ length }) => length));
  const shortened = (body: string, { id }: Message): string =>
    body.length > share ? `${cut(body, share)}\n[cut short: parley read with messageId ${id} has all of it]` : body;
  return mail
    .map((incoming, index) => envelope(incoming, options, shortened(bodies[index] as string, incoming.message)))
    .join("\n\n");
}

export function envelope(
  incoming: Incoming,
  { now, replyHint }: EnvelopeOptions,
  body = bodyOf(incoming.message),
): string {
  const { from, message, peerCompaction } = incoming;
  const { id, kind, replyTo, content } = message;
  if (kind === "notice") return `[parley: ${content.text}]`;
  if (kind === "withdrawal") {
    return `[parley: ${quoteName(from)} withdrew its message ${replyTo}. Do no more for it. Work already done stays as it is.]`;
  }
  if (kind === "expiry")
    return `[parley: your message ${replyTo} to ${quoteName(from)} has expired. ${oneLine(content.text)}]`;

  const facts = [
    replyTo && `re ${replyTo}`,
    message.supersedes && `replaces ${message.supersedes}`,
    message.retryOf && `retry of ${message.retryOf}`,
    message.broadcast && "sent to everyone",
    now - message.timestamp >= WAITED_MS && `sent ${duration(now - message.timestamp)} ago`,
    incoming.possibleRepeat && "an earlier session may have seen it",
  ].filter(Boolean);
  const lines = [
    `[parley ${KIND_WORDS[kind]} ${id} from ${author(incoming)}, not your user${facts.map((fact) => `; ${fact}`).join("")}]`,
  ];

  lines.push(body);
  if (peerCompaction) lines.push(`[${compactionNotice(peerCompaction)}]`);
  if (kind === "ask" && replyHint) {
    const waiting = (message.replyDeadline ?? 0) > now ? "It is waiting. " : "";
    lines.push(`[${waiting}Answer with parley reply, replyTo ${id}]`);
  }
  return lines.join("\n");
}

export function compactionNotice(notice: PeerCompaction): string {
  const peer = quoteName({ id: notice.peerSessionId, name: notice.peerName });
  return `${hasCompacted(peer, notice)} Spell out any earlier detail that you rely on.`;
}

function author({ from, message: { provenance } }: Incoming): string {
  const origin =
    from.federation && JSON.stringify(oneLine(from.federation.originLabel ?? from.federation.remoteScopeAlias));
  const session = origin ? `${quoteName(from)} on ${origin}` : quoteName(from);
  switch (provenance?.type) {
    case "person":
      return `the person at ${session}`;
    case "script":
      return `the script ${session}`;
    case "relay":
      return `the subagent relay ${session}`;
    case "extension_outbox":
      return `the extension ${JSON.stringify(oneLine(provenance.extensionName))} in ${session}`;
    default:
      return `peer ${session}`;
  }
}

function bodyOf({ content: { text, attachments = [] } }: Message): string {
  const snapshots = attachments.map(({ type, name, language, content }) => {
    const label = JSON.stringify(oneLine(name, 200)) + (language ? ` (${JSON.stringify(oneLine(language, 40))})` : "");
    return `\n[attached ${type} ${label}: a snapshot, not a file here]\n${quoted(content)}`;
  });
  return quoted(text) + snapshots.join("");
}

/** The most that one message may show, when the short ones leave what they do not use to the long ones. */
function fairShare(lengths: number[]): number {
  let budget = BATCH_CHARACTERS;
  for (const [index, length] of lengths.sort((a, b) => a - b).entries()) {
    const share = Math.floor(budget / (lengths.length - index));
    if (length > share) return Math.max(share, MIN_SHARE);
    budget -= length;
  }
  return Number.POSITIVE_INFINITY;
}
