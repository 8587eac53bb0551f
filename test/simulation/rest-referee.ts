/** What must be true of the sessions once the faults have ended, and nobody has had anything to do for a while. */
import { LIFETIMES } from "../../broker/protocol/limits.ts";
import type { Incoming } from "../../types.ts";
import type { Fate } from "./referee.ts";
import type { Load } from "./session.ts";
import type { Stage } from "./stage.ts";

/** Fewer hops than this are never a loop. */
const FEW_HOPS = 8;

export function judgeRest(stage: Stage, fates: Fate[], load: Load): void {
  judgeWaking(stage, load);
  const { session, waits } = load;
  if (waits.size > 0) stage.violated("stall", `${session.label} is still blocked`);
  for (const question of fates) {
    if (question.intent.kind !== "ask" || !question.accepted || question.history !== session.history) continue;
    const isTakenBack = question.cancelTried || fates.some(({ intent }) => intent.supersedes === question.id);
    if (isTakenBack || question.old) continue;
    stage.count("question judged at rest");
    if (!isSettled(question, load))
      stage.violated("unreported", `nobody is answering ${question.id}, and ${session.label} has not been told`);
  }
}

/** The model has read its answer or a report, or will with its next request. */
function isSettled({ id, isSettled }: Fate, { session, conversation }: Load): boolean {
  const { context } = session.history;
  const coming = [...context.flatMap(({ mail }) => mail), ...conversation.inbox.waiting];
  return isSettled || coming.some((mail) => settles(mail) === id) || context.some(({ closed }) => closed?.includes(id));
}

/** The ID of the question that a message answers, or reports as stalled. */
export function settles({ message: { id, kind, replyTo } }: Incoming): string | undefined {
  const isReport = kind === "notice" && /\.(unanswered|away|closed)\b/.test(id);
  return kind === "answer" || kind === "expiry" || isReport ? replyTo : undefined;
}

function judgeWaking(stage: Stage, { session, host, conversation }: Load): void {
  const { label, window, history } = session;
  const [waiting] = conversation.inbox.waiting;
  if (waiting && host.isIdle && host.tokens < window / 4)
    stage.violated("deaf", `${label} is idle, has room, and has not been shown ${waiting.message.id}`);
  if (host.isIdle && conversation.presence.snapshot().status !== "idle")
    stage.violated("stuck", `${label} is idle, and is listed as ${conversation.presence.snapshot().status}`);

  // After Esc, a failure or a lost batch, mail may wait for the next prompt.
  if (history.lastResponse?.end !== "finished" || history.mayLeaveUnread) return;
  for (const { message } of history.context.flatMap(({ mail }) => mail)) {
    const { id, kind, urgency, timestamp, hops = 0, askHops = 0 } = message;
    if (stage.clock.now() - timestamp > LIFETIMES.mailMs) continue;
    if (history.copiedMail?.has(id) && !conversation.inbox.has(id)) continue;
    const shouldWake = (kind === "note" || kind === "ask") && urgency !== "quiet" && hops + askHops < FEW_HOPS;
    if (shouldWake && !history.read.has(id)) stage.violated("deaf", `${id} did not wake ${label}`);
  }
}
