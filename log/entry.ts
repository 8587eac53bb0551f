import { nameKey } from "../broker/protocol/names.ts";
import type { Delivery, Incoming, Message, Party } from "../types.ts";

export type Content = Message["content"];

/** What ended a message after it was sent. */
export type Ending = "answered" | "withdrawn" | "replaced" | "expired" | "closed";

/** `open` is a question that was accepted, and whose end no history records. */
export type LogOutcome = Delivery | Ending | "open";

/** One message, without its body. */
export interface LogEntry {
  from: Party;
  to: Party;
  message: Omit<Message, "content">;
  outcome: LogOutcome;
}

/** An entry with its body. */
export interface LoggedMessage extends Pick<Incoming, "from" | "message"> {
  to: Party;
  outcome: LogOutcome;
  /** No history has more than the start of the text. */
  partial?: true;
}

/** Whether a party has this name, in any case, or this ID. */
export function isNamed({ id, name }: Party, wanted: string): boolean {
  return id === wanted || (name !== undefined && nameKey(name) === nameKey(wanted));
}

/** Whether the text or an attachment holds `wanted`, in any case. */
export function holdsText({ text, attachments = [] }: Content, wanted: string): boolean {
  const fold = (value: string): string => value.normalize().toLowerCase();
  const folded = fold(wanted);
  const parts = [text, ...attachments.flatMap(({ name, content }) => [name, content])];
  return parts.some((part) => fold(part).includes(folded));
}
