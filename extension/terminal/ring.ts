import { cut, oneLine } from "../../lib/text.ts";
import { partyText } from "../../log/text.ts";
import type { PersonMail } from "./person-queue.ts";

const BELL = "\x07";
const MAX_LENGTH = 160;

/** An OSC 9 desktop notification, and then the bell, which also reaches terminals without OSC 9 and passes through tmux. */
export function ringSequence(questions: Pick<PersonMail, "from" | "preview">[]): string {
  const [first] = questions;
  const text =
    first && questions.length === 1
      ? `${partyText(first.from)} asks: ${first.preview}`
      : `${questions.length} questions for you`;
  // `oneLine` drops every control character, so no text can end the sequence. The prefix keeps it from being read
  // as one of OSC 9's numbered commands.
  return `\x1b]9;parley: ${cut(oneLine(text), MAX_LENGTH)}${BELL}${BELL}`;
}
