import type { Message, Refusal } from "../../types.ts";
import { LIMITS } from "./limits.ts";

/** Both ends check: the client to refuse without sending, the broker because it trusts no client. */
export function sizeRefusal({ text, attachments = [] }: Message["content"]): Refusal | undefined {
  let bytes = Buffer.byteLength(text);
  for (const attachment of attachments) bytes += Buffer.byteLength(attachment.content);
  if (bytes <= LIMITS.messageBytes) return undefined;
  return {
    code: "E_MESSAGE_TOO_LARGE",
    reason: `The message and its attachments hold ${bytes} bytes, and the limit is 1 MiB. Send a file's path instead, or split it.`,
  };
}
