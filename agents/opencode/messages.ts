/** Reads an OpenCode session's stored messages. */
import { AgentHistory } from "../history.ts";

/** The fields of OpenCode's messages that parley uses. */
export interface StoredMessage {
  info: {
    id: string;
    role: "user" | "assistant";
    agent?: string;
    time?: { created: number };
    /** A prompt's model. */
    model?: { providerID: string; modelID: string; variant?: string };
    /** For a response, the latest prompt that its request held. IDs sort by time. */
    parentID?: string;
    summary?: unknown;
    finish?: string;
    error?: { name?: string };
    tokens?: { input: number; output: number; cache: { read: number; write: number } };
  };
  parts: {
    type: string;
    text?: string;
    synthetic?: boolean;
    metadata?: { parley?: boolean };
    tool?: string;
    state?: { status: string; output?: string; metadata?: { truncated?: boolean } };
  }[];
}

export function historyOf(messages: StoredMessage[]): AgentHistory {
  const history = new AgentHistory();
  // A prompt is stored at once, even while a request that does not hold it is being made.
  const prompts: StoredMessage[] = [];
  for (const message of messages) {
    const { role, parentID = "" } = message.info;
    if (role === "user") prompts.push(message);
    else {
      while (prompts[0] && prompts[0].info.id <= parentID) applyPrompt(history, prompts.shift() as StoredMessage);
      applyResponse(history, message);
    }
  }
  for (const prompt of prompts) applyPrompt(history, prompt);
  return history;
}

function applyPrompt(history: AgentHistory, { parts }: StoredMessage): void {
  for (const { type, text = "", metadata, synthetic } of parts) {
    if (metadata?.parley) history.entered(text);
    else if (type === "text" && !synthetic) history.counts.prompts++;
  }
}

function applyResponse(history: AgentHistory, { info, parts }: StoredMessage): void {
  const { id, summary, finish, error, tokens } = info;
  if (summary) {
    if (finish && !error) history.compacted(id);
    return;
  }
  const calls = parts.filter(({ type }) => type === "tool");
  if (calls.length > 0 || (finish && !error)) history.answered(id);
  if (tokens?.output) history.tokens = tokens.input + tokens.output + tokens.cache.read + tokens.cache.write;
  for (const { tool = "", state } of calls) {
    history.called(tool);
    if (state?.status !== "completed") continue;
    history.entered(tool === "parley" && !state.metadata?.truncated ? (state.output ?? "") : "");
  }
  if (error) history.ended(id, error.name === "MessageAbortedError" ? "aborted" : "failed");
  else if (finish && calls.length === 0) history.ended(id, "finished");
  else history.isInTurn = true;
}
