/** What the entries of a Pi session say about parley's messages. */
import { preview } from "../conversation/text/peer-text.ts";
import { HISTORY_FORMAT_VERSION } from "../conversation-history.ts";
import { isObject, type JsonObject } from "../lib/json.ts";
import type { Party } from "../types.ts";
import {
  type HistoryParser,
  isContent,
  isSent,
  listOf,
  outcomeFacts,
  type RecordSource,
  receivedFacts,
  sentFact,
  textOf,
} from "./facts.ts";
import type { BodySource, Fact } from "./message-index.ts";

/** Stands for the scope of entries that version 0.1 wrote, which recorded none. */
export const UNKNOWN_SCOPE = Symbol("unknown scope");

export type RecordedScope = string | undefined | typeof UNKNOWN_SCOPE;

const TOOLS: unknown[] = ["parley", "contact_supervisor"];

interface Call {
  preview: string;
  to: unknown[];
  body: BodySource;
}

export class PiSessionParser implements HistoryParser {
  readonly marker = "parley";
  /** The calls in the latest response that had any. A `parley_sent` entry has no body, but its call does. */
  private calls: Call[] = [];

  constructor(
    private readonly session: Pick<Party, "id" | "cwd">,
    private readonly wantsScope: (scope: RecordedScope) => boolean,
  ) {}

  parse(entry: JsonObject, again: RecordSource): Fact[] {
    const calls = callsIn(entry);
    if (calls.length > 0) {
      this.calls = calls.map(({ message, to, targets }, index) => ({
        // A copy, because a slice of a string keeps all of it in memory.
        preview: structuredClone(preview(textOf(message) ?? "")),
        to: [to, ...listOf(targets)],
        body: callBody(again, index),
      }));
    }
    const event = eventIn(entry);
    if (event && event.type !== "sent") return outcomeFacts(event);
    const details = event ?? mailDetails(entry);
    if (!details || (!event && mailIn(entry).length === 0)) return [];
    // Entries gained `name` and `scope` together, so one with a name and no scope is unscoped.
    const name = textOf(details.name);
    if (!this.wantsScope(textOf(details.scope) ?? (name === undefined ? UNKNOWN_SCOPE : undefined))) return [];
    const self: Party = { id: textOf(details.self) ?? this.session.id, name, cwd: this.session.cwd };
    if (!event) return receivedFacts(entry, again, mailIn, self);

    const messages = listOf(event.messages).filter(isSent);
    const [first] = messages;
    const call = first && !first.provenance ? this.takeCall(first.preview, first.to) : undefined;
    return messages.map((sent) => sentFact(sent, self, call?.body));
  }

  /** Several calls can start with the same words. Then the recipient decides, and after that their order. */
  private takeCall(start: string, to: string): Call | undefined {
    const alike = this.calls.filter((call) => call.preview === start);
    const call = alike.find((candidate) => candidate.to.includes(to)) ?? alike[0];
    this.calls = this.calls.filter((other) => other !== call);
    return call;
  }
}

/** When Pi appended an entry, or NaN. */
export function timeOf({ timestamp }: JsonObject): number {
  return Date.parse(textOf(timestamp) ?? "");
}

function eventIn({ type, customType, data }: JsonObject): JsonObject | undefined {
  const isOurs = type === "custom" && isObject(data) && customType === `parley_${data.type}`;
  return isOurs && data.version === HISTORY_FORMAT_VERSION ? data : undefined;
}

/** The details of a `parley_message`, or of the result of one of parley's tools. */
function mailDetails({ type, customType, details, message }: JsonObject): JsonObject | undefined {
  if (type === "custom_message" && customType === "parley_message")
    return isObject(details) && details.version === HISTORY_FORMAT_VERSION ? details : undefined;
  const isResult = isObject(message) && message.role === "toolResult" && TOOLS.includes(message.toolName);
  return isResult && isObject(message.details) ? message.details : undefined;
}

function mailIn(entry: JsonObject): unknown[] {
  const details = mailDetails(entry);
  if (!details) return [];
  if (entry.type === "custom_message") return [details, ...listOf(details.more)];
  return [...(details.answer ? [details.answer] : []), ...listOf(details.mail)];
}

/** The arguments of each parley call in a response. */
function callsIn({ message }: JsonObject): JsonObject[] {
  if (!isObject(message) || message.role !== "assistant") return [];
  return listOf(message.content).flatMap((part) =>
    isObject(part) && part.type === "toolCall" && part.name === "parley" && isObject(part.arguments)
      ? [part.arguments]
      : [],
  );
}

function callBody(again: RecordSource, index: number): BodySource {
  return () => {
    const call = callsIn(again() ?? {})[index];
    if (!call) return undefined;
    const text = textOf(call.message) ?? "";
    const given = listOf(call.attachments).filter((item) => isObject(item) && (item.content || item.path));
    // A file attached by path is in the recipient's history only.
    const attachments = given.filter(
      (item) => isContent({ text, attachments: [item] }) && (item as JsonObject).content,
    );
    const content = { text, attachments: attachments.length > 0 ? attachments : undefined };
    return isContent(content) ? { content, partial: attachments.length < given.length || undefined } : undefined;
  };
}
