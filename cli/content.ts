import { LIMITS } from "../broker/protocol/limits.ts";
import { ContentReader } from "../conversation/attachments.ts";
import type { Intent } from "../conversation/intent.ts";
import type { Attachment } from "../types.ts";
import { usageError } from "./exit.ts";
import type { Options } from "./options.ts";

export type Content = Pick<Intent, "text" | "attachments" | "urgency" | "provenance">;

/** What a script has written. With no `message`, or `-`, the text is standard input. */
export async function readContent(
  message: string | undefined,
  { attach: files = [], quiet, interrupt }: Options,
): Promise<Content> {
  if (quiet && interrupt) throw usageError("--quiet and --interrupt contradict each other.");
  if (files.length > LIMITS.attachments) throw usageError(`At most ${LIMITS.attachments} files can be attached.`);
  const reader = new ContentReader();
  const attachments: Attachment[] = [];
  for (const name of files) attachments.push({ type: "file", name, content: await reader.file(name, process.cwd()) });
  const isPiped = message === "-" || (message === undefined && !process.stdin.isTTY);
  const text = isPiped ? (await reader.stream(process.stdin, "Standard input")).trimEnd() : (message ?? "");
  if (files.length === 0 && !/\S/.test(text))
    throw usageError("The message is empty. Give it as an argument, or on standard input.");
  return {
    text,
    attachments: files.length > 0 ? attachments : undefined,
    urgency: quiet ? "quiet" : interrupt ? "interrupt" : undefined,
    provenance: { type: "script" },
  };
}
