/** The commands that send a message and print its receipt. */
import type { Conversation } from "../conversation/conversation.ts";
import { type Intent, isAccepted, type Outcome } from "../conversation/intent.ts";
import { canonicalDirectory } from "../lib/user-path.ts";
import { cancelResult, outcomeText } from "../message-results.ts";
import { ParleyError } from "../types.ts";
import type { Call } from "./call.ts";
import { readContent } from "./content.ts";
import { EXIT, exitFor, Failure, usageError } from "./exit.ts";
import { neededMailbox } from "./mailbox.ts";
import { participate } from "./participant.ts";

export async function send(call: Call): Promise<number> {
  return post(call, await addressed(call, "note"));
}

export async function broadcast(call: Call): Promise<number> {
  const { cwd } = call.options;
  if (cwd?.trim() === "") throw usageError("--cwd needs a directory.");
  const within = cwd && canonicalDirectory(cwd, process.cwd());
  return post(call, { kind: "note", to: "everyone", within, ...(await readContent(call.operands[0], call.options)) });
}

export function reply(call: Call): Promise<number> {
  neededMailbox(call.options, "reply");
  return participate(call, { consumes: "nothing", recalls: true }, async ({ conversation, store }) => {
    const replyTo = call.options["reply-to"]?.trim();
    // Chosen before the text is read, so that the output of a slow command cannot answer a later question.
    const thread = await (replyTo === undefined
      ? impliedThread(conversation, store?.lastShown ?? [])
      : namedThread(conversation, replyTo));
    return dispatch(call, conversation, { ...thread, ...(await readContent(call.operands[0], call.options)) });
  });
}

export function cancel(call: Call): Promise<void> {
  neededMailbox(call.options, "cancel");
  return participate(call, { consumes: "nothing", recalls: true }, async ({ conversation }) => {
    const report = await conversation.cancel((call.operands[0] as string).trim());
    const { cancellation, code = "E_DELIVERY_UNKNOWN" } = report;
    const { text } = cancelResult(report);
    if (!cancellation) throw new Failure(exitFor(code), code, text.replace("this session", "this mailbox"));
    if (cancellation === "unknown") throw new Failure(EXIT.unknown, code, text, report);
    await call.print(report, text);
  });
}

/** With `--also`, the recipients are a group. */
export async function addressed(
  { operands: [first = "", message], options }: Pick<Call, "operands" | "options">,
  kind: Intent["kind"],
): Promise<Intent> {
  const target = (name: string): { to: string } => {
    if (name.trim() === "") throw usageError("The recipient is blank. See pi-parley list.");
    return { to: name.trim() };
  };
  const to = options.also ? [first, ...options.also].map(target) : target(first);
  return { kind, to, ...(await readContent(message, options)) };
}

export function post(call: Call, intent: Intent): Promise<number> {
  return participate(call, { consumes: "nothing" }, ({ conversation }) => dispatch(call, conversation, intent));
}

export function undelivered(outcome: Outcome): Failure {
  const { delivery, code = "E_DELIVERY_FAILED", messageId, reason = "" } = outcome;
  if (delivery === "failed") return new Failure(exitFor(code), code, outcomeText(outcome), outcome);
  return new Failure(EXIT.unknown, code, `Message ${messageId} may or may not arrive. ${reason}`, outcome);
}

async function dispatch(
  call: Call,
  conversation: Pick<Conversation, "deliver" | "surfaced">,
  intent: Intent,
): Promise<number> {
  const { outcomes } = await conversation.deliver({ ...intent, signal: call.signal });
  return call.reportEach(outcomes, async (outcome) => {
    if (!isAccepted(outcome)) throw undelivered(outcome);
    await call.print(outcome, outcomeText(outcome, intent.urgency));
    conversation.surfaced([outcome]);
  });
}

type Thread = ReturnType<Conversation["replyTo"]>;

/** The latest `inbox` call stands for a session's present run. */
function impliedThread(
  conversation: Pick<Conversation, "history" | "pending" | "replyTo">,
  lastShown: string[],
): Thread {
  const { tracker } = conversation.history;
  const shown = lastShown.flatMap((id) => tracker.get(id) ?? []);
  // A script remembers nothing between calls, so a new question does not outrank an older one.
  const hasQuestion = shown.some(({ message }) => message.kind === "ask");
  for (const incoming of hasQuestion ? [...conversation.pending, ...shown] : shown) tracker.bringUp(incoming);
  try {
    return conversation.replyTo({});
  } catch (error) {
    if (!(error instanceof ParleyError)) throw error;
    const reason = error.message
      .replace("replyTo", "--reply-to")
      .replace("or use send", "or read one with inbox first");
    throw new ParleyError(error.code, reason);
  }
}

async function namedThread(
  conversation: Pick<Conversation, "history" | "client" | "replyTo">,
  replyTo: string,
): Promise<Thread> {
  if (conversation.history.tracker.get(replyTo)) return conversation.replyTo({ replyTo });
  // A reply to a question that has not been shown would go as a note, and leave its asker waiting.
  if ((await conversation.client.request("owed", {})).includes(replyTo))
    throw new ParleyError("E_REPLY_TARGET", `Read message ${replyTo} with inbox first.`);
  return { kind: "note", to: {}, replyTo };
}
