import { appendFileSync, mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { preview } from "../../conversation/text/peer-text.ts";
import type { Message, Party } from "../../types.ts";

/** Writes a Pi session file, in the shapes that `command.test.ts` checks against a real Pi. */
export class SessionFile {
  readonly party: Party;
  readonly path: string;
  /** The time of the next entry. */
  now = Date.now();
  readonly #stamp: object;

  constructor(agentDir: string, name: string, { scope = undefined as string | undefined, old = false, dir = "" } = {}) {
    this.party = { id: `id-of-${name}`, name, cwd: "/work" };
    this.path = join(dir || join(agentDir, "sessions", "--work--"), `${name}.jsonl`);
    this.#stamp = { version: 1, self: this.party.id, ...(old ? {} : { name, scope }) };
    mkdirSync(dirname(this.path), { recursive: true });
    this.append({ type: "session", version: 3, id: this.party.id, cwd: "/work" });
  }

  line(entry: object): string {
    return `${JSON.stringify({ id: "e", parentId: null, ...entry, timestamp: new Date(this.now).toISOString() })}\n`;
  }

  append(entry: object): void {
    appendFileSync(this.path, this.line(entry));
  }

  event(event: { type: string; [field: string]: unknown }): void {
    this.append({ type: "custom", customType: `parley_${event.type}`, data: { ...this.#stamp, ...event } });
  }

  calls(...calls: object[]): void {
    const content = calls.map((args) => ({ type: "toolCall", id: "c", name: "parley", arguments: args }));
    this.append({ type: "message", message: { role: "assistant", content } });
  }

  message(id: string, text: string, more: Partial<Message> = {}): Message {
    return { id, timestamp: this.now++, kind: "note", content: { text }, ...more };
  }

  /** Records a message as sent, with a receipt unless `delivery` is null. */
  sent(to: Party, { id, timestamp, content, ...message }: Message, delivery: string | null = "delivered"): void {
    const sent = { messageId: id, to: to.name, sentAt: timestamp, preview: preview(content.text), ...message };
    this.event({ type: "sent", messages: [sent] });
    if (delivery) this.event({ type: "outcome", verdicts: [{ messageId: id, delivery, recipient: to }] });
  }

  received(from: Party, ...messages: Message[]): void {
    const [first, ...more] = messages.map((message) => ({ from, message }));
    const details = { ...this.#stamp, ...first, more };
    this.append({ type: "custom_message", customType: "parley_message", content: "", details });
  }

  result(details: object): void {
    const message = { role: "toolResult", toolName: "parley", details: { ...this.#stamp, ...details } };
    this.append({ type: "message", message });
  }

  /** A whole delivery: the call, the sender's records and the recipient's. */
  tell(to: SessionFile, id: string, text: string, more: Partial<Message> = {}): Message {
    const message = this.message(id, text, more);
    this.calls({ action: "send", to: to.party.name, message: text });
    this.sent(to.party, message);
    to.now = this.now = Math.max(to.now, this.now);
    to.received(this.party, message);
    return message;
  }
}
