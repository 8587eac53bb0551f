/** What `/parley help` and `/parley status` say. */
import type { ParleyClient } from "../../broker/client.ts";
import { PERSON } from "../../broker/protocol/names.ts";
import type { OpenQuestion } from "../../broker/protocol/types.ts";
import type { Config } from "../../config.ts";
import { questionState } from "../../conversation/text/question-state.ts";
import { duration, errorText } from "../../lib/text.ts";
import { partyText } from "../../log/text.ts";
import { counted, label } from "../../ui/lines.ts";
import { countOf } from "./person-queue.ts";

const MAX_QUESTIONS = 20;

export const HELP = `help
alt+m, /parley         what needs you, and who is here
/parley <name>         write to a session, or answer it
/parley <name> <text>  send a note at once
/parley log [words]    who said what to whom
/parley status         this session, and open questions
/parley doctor         check config, install and broker
/alias <name>          name this session
Quote a name that is one of these words: /parley "log"`;

export interface StatusParts {
  client: Pick<ParleyClient, "id" | "request" | "brokerProblems">;
  config: Pick<Config, "scope" | "problems">;
  name: string;
  now: number;
}

export async function statusText({ client, config, name, now }: StatusParts): Promise<string> {
  const scope = config.scope === undefined ? "" : `, in scope ${label(config.scope)}`;
  const lines = ["status", `This session is ${label(name)} (${label(client.id)})${scope}.`];
  try {
    const [sessions, questions, attention] = await Promise.all([
      client.request("list", {}),
      client.request("questions", {}),
      client.request("attention", {}),
    ]);
    const needed = countOf(attention);
    lines.push(
      `Connected, with ${counted(sessions.filter(({ id }) => id !== client.id).length, "other session")}.`,
      needed === 0
        ? "Nothing needs you."
        : `${counted(needed, "thing")} ${needed === 1 ? "needs" : "need"} you (alt+m).`,
      questions.length === 0 ? "No question is open." : `${counted(questions.length, "open question")}:`,
      ...questions.slice(0, MAX_QUESTIONS).map((question) => questionLine(question, now)),
    );
    if (questions.length > MAX_QUESTIONS) lines.push("pi-parley pending lists the rest.");
  } catch (error) {
    lines.push(`Not connected. ${errorText(error)}`);
  }
  return [...lines, ...config.problems, ...client.brokerProblems].join("\n");
}

function questionLine(question: OpenQuestion, now: number): string {
  const { from, to, askedAt, preview = "" } = question;
  const state = to.id === PERSON ? "waiting for you" : label(questionState(question));
  return `- ${partyText(from)} → ${partyText(to)}, ${duration(now - askedAt)}, ${state}: ${JSON.stringify(label(preview))}`;
}
