/** Where an open question stands, in words for a model or a person. */
import type { QuestionStatus } from "../../broker/protocol/types.ts";
import { oneLine } from "../../lib/text.ts";
import type { AskState, StopCause } from "../../types.ts";

const MAX_NAMES = 3;

const STATE_WORDS: Record<AskState | "sending", string> = {
  sending: "not yet confirmed",
  queued: "queued, not yet received",
  received: "received, not yet shown",
  shown: "shown",
  reminded: "shown, and reminded once",
  waiting: "it is waiting on a colleague",
  unanswered: "it has stopped without answering",
  away: "it has left",
  ring: "in a deadlock",
  foreign: "asked before a fork, so its answer goes to the original session",
  closed: "closed",
};

const CAUSE_WORDS: Record<StopCause, string> = {
  ignored: "it was reminded, and stopped without answering",
  sent_note: "it sent a note rather than an answer, and stopped",
  provider_error: "its model provider failed",
  aborted: "its person stopped it with Esc",
  no_wake: "mail may not wake it, so the question waits for its next turn",
  no_tool: "its model has no parley tool to reply with",
  no_model: "it has no model selected",
  loop_paused: "the loop guard has paused it, after many messages with no work in between",
  context_full: "its context is too full to take the question",
  new_session: "its person began a new session or a fork, where the question waits for the next turn",
  blocked_on_asker: "it is blocked on the asker in a subagent tool, and reads no mail until that returns",
  unresponsive: "its process is suspended or does not respond",
  quit: "it was closed",
  killed: "it was killed or lost its connection",
  replaced: "it was replaced by another session",
  link_down: "the link to its machine is down",
};

/** A clause about the asked party, such as "its model provider failed". */
export function questionState({ state, cause, waitingFor, waitingOn = [] }: Partial<QuestionStatus>): string {
  if (waitingFor === "person") return "it is waiting for its person";
  if (waitingFor === "subagent") return "it is waiting on a subagent";
  if (waitingOn.length > 0) {
    const names = waitingOn.slice(0, MAX_NAMES).map((name) => JSON.stringify(oneLine(name)));
    return `it is waiting on ${names.join(", ")}${waitingOn.length > MAX_NAMES ? " and others" : ""}`;
  }
  // A newer session may report a cause that has no words here.
  return cause && Object.hasOwn(CAUSE_WORDS, cause) ? CAUSE_WORDS[cause] : STATE_WORDS[state ?? "sending"];
}
