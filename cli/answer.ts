/** `pi-parley answer`. This is the only command whose messages carry the user's authority. */
import type { Conversation } from "../conversation/conversation.ts";
import { type Intent, isAccepted, type Outcome } from "../conversation/intent.ts";
import { bodyOf } from "../conversation/text/envelope.ts";
import { duration, inert } from "../lib/text.ts";
import { partyText } from "../log/text.ts";
import { outcomeText } from "../message-results.ts";
import { type Incoming, ParleyError } from "../types.ts";
import { type Call, write } from "./call.ts";
import { EXIT, Failure, usageError } from "./exit.ts";
import { agentAncestor, agentVariable } from "./model-shell.ts";
import { participate } from "./participant.ts";
import { Prompt } from "./prompt.ts";
import { wrap } from "./table.ts";

type Broker = Pick<Conversation, "client" | "deliver">;

export async function answer(call: Call): Promise<void> {
  if (call.options.json) throw usageError("answer is interactive, and has no --json. See pi-parley pending.");
  if (!process.stdin.isTTY || !process.stdout.isTTY)
    throw new Failure(
      EXIT.usage,
      "E_NO_TERMINAL",
      "answer needs a terminal, because only you may answer for yourself.",
    );
  refuseModelShell(agentVariable(process.env));
  const prompt = new Prompt();
  try {
    await participate(call, { consumes: "nothing" }, async ({ conversation }) => {
      const sessions = await conversation.client.request("list", {});
      refuseModelShell(agentAncestor(sessions.filter(({ role = "session" }) => role === "session")));
      await goThroughMail(conversation, prompt);
    });
  } finally {
    prompt.close();
  }
}

function refuseModelShell(sign: string | undefined): void {
  if (!sign) return;
  const reason = `answer does not run in a coding agent's shell (${sign}). Use a terminal of your own, or Alt+M in Pi.`;
  throw new Failure(EXIT.usage, "E_MODEL_SHELL", reason);
}

/** Questions come first. The list is fetched again after each message, since other terminals share it. */
async function goThroughMail(broker: Broker, prompt: Prompt): Promise<void> {
  const seen = new Set<string>();
  for (;;) {
    const { mail } = await broker.client.request("attention", {});
    const unseen = mail.filter(({ messageId }) => !seen.has(messageId));
    const next = unseen.find(({ kind }) => kind === "ask") ?? unseen[0];
    if (!next) return say(mail.length > 0 ? `Still waiting for you: ${mail.length}.` : "Nothing is waiting for you.");
    seen.add(next.messageId);
    const incoming = await broker.client.request("person_read", { messageId: next.messageId }).catch(unlessGone);
    if (!incoming) continue;
    await show(incoming, `${seen.size} of ${seen.size + unseen.length - 1}`);
    const text = await prompt.read(labelFor(incoming));
    if (text === undefined) return write("\n");
    await say(`${await respond(broker, incoming, text)}\n`);
  }
}

function labelFor({ from, message }: Incoming): string {
  if (message.kind === "ask") return "Answer: ";
  return from.role === "transient" ? "Its sender has exited. Press Enter: " : "Reply: ";
}

async function show({ from, message }: Incoming, position: string): Promise<void> {
  const isQuestion = message.kind === "ask";
  const age = duration(Date.now() - message.timestamp);
  await say(`${isQuestion ? "Question" : "Note"} from ${partyText(from)}, ${age} ago (${position})`);
  // A long line is wrapped here, so that each part of it is marked as quoted.
  const lines = bodyOf(message).split("\n");
  await write(`${lines.flatMap((line) => wrap(line, process.stdout.columns, "> ")).join("\n")}\n`);
  await say(`An empty line ${isQuestion ? "skips" : "dismisses"} it. Ctrl+C quits.`);
}

/** Says what became of it. */
async function respond(broker: Broker, { from, message }: Incoming, text: string): Promise<string> {
  const isQuestion = message.kind === "ask";
  let result = isQuestion ? "Skipped." : "Dismissed.";
  if (text !== "") {
    const thread: Pick<Intent, "kind" | "to" | "replyTo"> = isQuestion
      ? { kind: "answer", to: {}, replyTo: message.id }
      : { kind: "note", to: { id: from.id } };
    const { outcomes } = await broker.deliver({ ...thread, text, provenance: { type: "person", typedIn: "answer" } });
    const outcome = outcomes[0] as Outcome;
    result = outcomeText(isQuestion ? outcome : { ...outcome, to: partyText(from) });
    if (!isAccepted(outcome)) return result;
  }
  if (!isQuestion) await broker.client.request("person_dismiss", { messageId: message.id }).catch(unlessGone);
  return result;
}

/** Another terminal may have dealt with the message, or its sender may have withdrawn it. */
function unlessGone(error: unknown): undefined {
  if (error instanceof ParleyError && error.code === "E_MESSAGE_NOT_FOUND") return undefined;
  throw error;
}

function say(text: string): Promise<void> {
  const lines = inert(text).split("\n");
  return write(`${lines.flatMap((line) => wrap(line, process.stdout.columns)).join("\n")}\n`);
}
