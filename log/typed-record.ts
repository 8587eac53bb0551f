/** The notice that tells a session's model what its person sent. It is also the sender's copy of that message. */
import { quoteName } from "../broker/protocol/names.ts";
import { quoted } from "../conversation/text/peer-text.ts";
import { cut } from "../lib/text.ts";
import type { Message, Party } from "../types.ts";

const MAX_RECORDED = 2000;

export interface TypedMessage {
  text: string;
  /** One for each recipient. */
  copies: { to: Party; messageId: string }[];
  /** The question that it answers. */
  answers?: string;
}

export function typedRecordText({ text, copies, answers }: TypedMessage): string {
  const action = answers === undefined ? "wrote to" : `answered question ${answers} from`;
  const names = copies.map(({ to }) => quoteName(to)).join(", ");
  const ids = copies.map(({ messageId }) => messageId).join(" ");
  const start = text.length > MAX_RECORDED ? `${cut(text, MAX_RECORDED)}…` : text;
  return `your user ${action} ${names} directly, in message ${ids}:\n${quoted(start)}`;
}

/** Undefined for any other message. */
export function readTypedRecord({
  kind,
  provenance,
  content,
}: Message): { text: string; messageIds: string[]; isCut: boolean } | undefined {
  if (kind !== "notice" || provenance?.type !== "person") return undefined;
  const [heading = "", ...lines] = content.text.split("\n");
  const text = lines.map((line) => line.slice("> ".length)).join("\n");
  const messageIds = /in message ([\w.: -]+):$/.exec(heading)?.[1]?.split(" ") ?? [];
  return { text, messageIds, isCut: text.length >= MAX_RECORDED && text.endsWith("…") };
}
