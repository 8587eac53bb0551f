/** The words of the log, for the command and for Pi's screen alike. */
import { nameKey, PERSON } from "../broker/protocol/names.ts";
import { oneLine } from "../lib/text.ts";
import type { MessageKind, Party } from "../types.ts";
import type { LogEntry, LogOutcome } from "./entry.ts";

const LIKE_THE_PERSON = /^(user|you)($| ·| →)/;
const KINDS: Partial<Record<MessageKind, string>> = { ask: "question", answer: "answer" };

const OUTCOMES: Record<LogOutcome, string | undefined> = {
  delivered: undefined,
  queued: "queued",
  failed: "not sent",
  unknown: "delivery unknown",
  open: "no answer yet",
  answered: "answered",
  withdrawn: "withdrawn",
  replaced: "replaced",
  expired: "expired",
  closed: "closed",
};

/** A name as one line, with its machine if that is another. A session named like the person is marked. */
export function partyText({ id, name, federation }: Pick<Party, "id" | "name" | "federation">): string {
  const origin = federation && ` on ${oneLine(federation.originLabel ?? federation.remoteScopeAlias, 200)}`;
  const isNamesake = id !== PERSON && LIKE_THE_PERSON.test(nameKey(name ?? id));
  return oneLine((name ?? id).slice(0, 800), 200) + (origin ?? (isNamesake ? " (a session)" : ""));
}

/** The person is named as the author only of what they typed into parley's own prompt. */
export function isFromPerson({ message: { provenance } }: Pick<LogEntry, "message">): boolean {
  return provenance?.type === "person" && provenance.typedIn !== undefined;
}

export function senderText(entry: Pick<LogEntry, "from" | "message">): string {
  return isFromPerson(entry) ? PERSON : partyText(entry.from);
}

export function kindText(kind: MessageKind): string {
  return KINDS[kind] ?? "note";
}

/** Undefined for a message that was simply delivered. */
export function outcomeText(outcome: LogOutcome): string | undefined {
  return OUTCOMES[outcome];
}

/** Who wrote a message and how it was sent, where that is not the usual. */
export function remarksOn({ from, message }: Pick<LogEntry, "from" | "message">): string[] {
  const { provenance, urgency, broadcast } = message;
  const remarks = [broadcast && "to everyone", urgency && oneLine(String(urgency), 20)];
  if (provenance?.type === "extension_outbox")
    remarks.unshift(`sent by the extension ${oneLine(String(provenance.extensionName), 200)}`);
  else if (provenance?.type === "person" && provenance.typedIn)
    remarks.unshift(provenance.typedIn === "answer" ? "typed in pi-parley answer" : `typed at ${partyText(from)}`);
  else if (provenance)
    remarks.unshift({ person: "typed by a person", script: "sent by a script", relay: "relayed" }[provenance.type]);
  return remarks.filter((remark): remark is string => Boolean(remark));
}

/** Local time, as `2027-01-04` and `21:40`. */
export function localTime(timestamp: number): { day: string; time: string } {
  const local = new Date(timestamp - new Date(timestamp).getTimezoneOffset() * 60_000).toISOString();
  const [day = "", time = ""] = local.split("T");
  return { day, time: time.slice(0, "21:40".length) };
}
