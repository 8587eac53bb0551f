/** One message as a model reads it. Parley's own lines are in brackets, and every line of the sender's is quoted. */
import { quoteName } from "../../broker/protocol/names.ts";
import { duration, oneLine } from "../../lib/text.ts";
import type { Incoming, Message, PeerCompaction } from "../../types.ts";
import { hasCompacted, quoted } from "./peer-text.ts";

const WAITED_MS = 10_000;
const KIND_WORDS = { note: "note", ask: "question", answer: "answer" } as const;

export interface EnvelopeOptions {
  now: number;
  replyHint: boolean;
  /** The mail starts the run, so a reply may end it. In a run that has other work, that would cut the work short. */
  suggestsDone?: boolean;
  /**
   * The text goes straight into a model's context, so it may say that the user wrote a message. Text that is printed
   * or quoted must not, because anything can print.
   */
  isDirect?: boolean;
  /** The question that the surrounding result is about. It is not named again. */
  about?: string;
}

export function envelope(incoming: Incoming, options: EnvelopeOptions, body = bodyOf(incoming.message)): string {
  const { now, replyHint, suggestsDone, isDirect, about } = options;
  const { from, message, peerCompaction } = incoming;
  const { id, kind, replyTo, content } = message;
  // Any lines after a notice's first are quoted text.
  if (kind === "notice") return `[parley: ${content.text.replace(/\n|$/, "]$&")}`;
  if (kind === "withdrawal") {
    return `[parley: ${quoteName(from)} withdrew its message ${replyTo}. Do no more for it. Work already done stays as it is.]`;
  }
  if (kind === "expiry")
    return `[parley: your message ${replyTo} to ${quoteName(from)} has expired. ${oneLine(content.text)}]`;

  const user = isDirect && asUser(incoming);
  const facts = [
    replyTo && replyTo !== about && `re ${replyTo}`,
    message.supersedes && `replaces ${message.supersedes}`,
    message.retryOf && `retry of ${message.retryOf}`,
    message.broadcast && "broadcast",
    message.urgency === "interrupt" && "urgent",
    now - message.timestamp >= WAITED_MS && `sent ${duration(now - message.timestamp)} ago`,
    incoming.possibleRepeat && "an earlier session may have seen it",
    from.role === "transient" && kind !== "ask" && !user && "it has exited, so no reply is possible",
  ].filter(Boolean);
  const author = user || `${asPeer(incoming)}, not your user`;
  const lines = [`[parley ${KIND_WORDS[kind]} ${id} from ${author}${facts.map((fact) => `; ${fact}`).join("")}]`, body];
  if (peerCompaction) lines.push(`[${compactionNotice(peerCompaction)}]`);
  if (kind === "ask" && replyHint) lines.push(`[Use parley reply, replyTo ${id}${suggestsDone ? ", done: true" : ""}]`);
  return lines.join("\n");
}

export function compactionNotice(notice: PeerCompaction): string {
  const peer = quoteName({ id: notice.peerSessionId, name: notice.peerName });
  return `${hasCompacted(peer, notice)} Spell out any earlier detail that you rely on.`;
}

/** The quoted text and attachments. `read` counts its offsets in this. */
export function bodyOf({ content: { text, attachments = [] } }: Message): string {
  const snapshots = attachments.map(({ type, name, language, content }) => {
    const label = JSON.stringify(oneLine(name, 200)) + (language ? ` (${JSON.stringify(oneLine(language, 40))})` : "");
    return `\n[attached ${type} ${label}: a snapshot, not a file here]\n${quoted(content)}`;
  });
  return quoted(text) + snapshots.join("");
}

/** Only what was typed into parley's own prompt on this machine has the user's authority. */
function asUser({ from, message: { provenance }, local }: Incoming): string | undefined {
  if (provenance?.type !== "person" || !provenance.typedIn || from.federation || local) return undefined;
  const place =
    provenance.typedIn === "answer" ? "at the pi-parley answer prompt" : `in the composer of ${quoteName(from)}`;
  return `your user, typed ${place}`;
}

function asPeer({ from, message: { provenance } }: Incoming): string {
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
