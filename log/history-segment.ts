/** What the file-backed history of a script, or of another coding agent, says about its messages. */
import { FILE_HISTORY_VERSION } from "../conversation/file-history.ts";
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

export class SegmentParser implements HistoryParser {
  readonly marker = '"event":';

  constructor(private readonly scope: string | undefined) {}

  parse(record: JsonObject, again: RecordSource): Fact[] {
    const { version, self: id, name, cwd, scope, event } = record;
    if (version !== FILE_HISTORY_VERSION || scope !== this.scope || typeof id !== "string" || !isObject(event))
      return [];
    const self: Party = { id, name: textOf(name), cwd: textOf(cwd) ?? "" };
    if (event.type === "received") return receivedFacts(record, again, mailIn, self);
    if (event.type !== "sent") return outcomeFacts(event);
    // One with no content only restates an open question, from a segment that has been dropped.
    const messages = isContent(event.content) ? listOf(event.messages).filter(isSent) : [];
    return messages.map((sent) => sentFact(sent, self, sentBody(again)));
  }
}

function mailIn({ event }: JsonObject): unknown[] {
  return isObject(event) ? listOf(event.mail) : [];
}

function sentBody(again: RecordSource): BodySource {
  return () => {
    const event = again()?.event;
    return isObject(event) && isContent(event.content) ? { content: event.content } : undefined;
  };
}
