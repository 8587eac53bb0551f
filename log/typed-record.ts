/** The notice that tells a session's model what its person sent. It is also the sender's copy of that message. */
import { quoteName } from "../broker/protocol/names.ts";
import { quoted } from "../conversation/text/peer-text.ts";
import { cut } from "../lib/text.ts";
import type { Message, Party } from "../types.ts";

const MAX_RECORDED = 2000;
const USER = "your user";

export interface TypedMessage {
  text: string;
  /** One for each recipient. */
  copies: { to: Party; messageId: string }[];
  /** The question that it answers. */
  answers?: string;
  /** False for the argument of a command, which an extension or an RPC client can submit too. */
  isTyped: boolean;
}

export function typedRecordText({ text, copies, answers, isTyped }: TypedMessage): string {
  const action = answers === undefined ? "wrote to" : `answered question ${answers} from`;
  const names = copies.map(({ to }) => quoteName(to)).join(", ");
  const ids = copies.map(({ messageId }) => messageId).join(" ");
  const start = text.length > MAX_RECORDED ? `${cut(text, MAX_RECORDED)}…` : text;
  const author = isTyped ? USER : "a /parley command in this session";
  return `${author} ${action} ${names} directly, in message ${ids}:\n${quoted(start)}`;
}

/** Undefined for any other message. */
export function readTypedRecord({
  kind,
  provenance,
  content,
}: Message): { text: string; messageIds: string[]; isCut: boolean; isTyped: boolean } | undefined {
  if (kind !== "notice" || provenance?.type !== "person") return undefined;
  const [heading = "", ...lines] = content.text.split("\n");
  const text = lines.map((line) => line.slice("> ".length)).join("\n");
  const messageIds = /in message ([\w.: -]+):$/.exec(heading)?.[1]?.split(" ") ?? [];
  return {
    text,
    messageIds,
    isCut: text.length >= MAX_RECORDED && text.endsWith("…"),
    isTyped: heading.startsWith(USER),
  };
}
