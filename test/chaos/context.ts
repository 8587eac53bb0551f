/** Finds mail in a model request. It relies only on quoted peer text, under a line that holds the message's ID. */
import { type ModelRequest, textOf } from "../support/model.ts";

const MESSAGE_ID = /\b[0-9a-f]{12}\b/g;
const MARKED_LINE = /^> (mail-\d+)\./;

/** The start of a message's text, as the model finds it. */
export interface Sighting {
  marker: string;
  messageId: string | undefined;
  /** It is in the result of the model's own `read` call. */
  fetched: boolean;
}

/** A line of parley's own that holds a message's ID and heads no quoted text: a notice, a reminder or a hint. */
export interface Mention {
  messageId: string;
  line: string;
  /** The model has not spoken since. */
  isNew: boolean;
}

export interface Context {
  sessionId: string;
  sightings: Sighting[];
  mentions: Mention[];
  /** The tool calls whose results it holds. */
  results: string[];
  /** The text of the messages that hold mail: all of it, and what came since the model last spoke. */
  mailText: { all: string; new: string };
}

export function readContext({ body }: ModelRequest): Context {
  const { messages, user: sessionId = "" } = body as typeof body & { user?: string };
  const context: Context = { sessionId, sightings: [], mentions: [], results: [], mailText: { all: "", new: "" } };
  const lastSpoke = messages.findLastIndex(({ role }) => role === "assistant");
  const readCalls = new Set<string | undefined>();
  for (const [index, { role, content, tool_calls: calls = [], tool_call_id: callId }] of messages.entries()) {
    for (const { id, function: call } of calls) if (call.arguments.startsWith('{"action":"read"')) readCalls.add(id);
    if (callId) context.results.push(callId);
    if (role !== "user" && role !== "tool") continue;
    const text = textOf(content);
    const lines = text.split("\n");
    let holdsMail = false;
    let header = "";
    for (const [number, line] of lines.entries()) {
      if (line.startsWith(">")) {
        const marker = MARKED_LINE.exec(line)?.[1];
        if (!marker) continue;
        context.sightings.push({ marker, messageId: header.match(MESSAGE_ID)?.[0], fetched: readCalls.has(callId) });
        holdsMail = true;
      } else if (lines[number + 1]?.startsWith(">")) {
        header = line;
      } else if (role === "user" || line.includes("read")) {
        for (const messageId of line.match(MESSAGE_ID) ?? []) {
          context.mentions.push({ messageId, line, isNew: index > lastSpoke });
          holdsMail ||= role === "user";
        }
      }
    }
    if (holdsMail) context.mailText.all += text;
    if (holdsMail && index > lastSpoke) context.mailText.new += text;
  }
  return context;
}
