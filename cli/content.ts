import { createReadStream } from "node:fs";
import type { Readable } from "node:stream";
import { expandPath } from "../broker/process/paths.ts";
import { LIMITS } from "../broker/protocol/limits.ts";
import { errorText } from "../lib/text.ts";
import { type Attachment, ParleyError } from "../types.ts";
import { usageError } from "./exit.ts";

/** CRLF is sent as one byte, and a byte-order mark as none. The exact limit is checked on the text. */
const MAX_BYTES_READ = 2 * LIMITS.messageBytes + 3;
const FILE_PROBLEMS: Record<string, string> = {
  ENOENT: "there is no such file",
  EISDIR: "it is a directory",
  EACCES: "permission is denied",
};

/** The message and its attachments. With no `message`, or `-`, the text is standard input. */
export async function readContent(
  message: string | undefined,
  files: string[] = [],
): Promise<{ text: string; attachments?: Attachment[] }> {
  if (files.length > LIMITS.attachments) throw usageError(`At most ${LIMITS.attachments} files can be attached.`);
  let bytesLeft = MAX_BYTES_READ;
  async function read(source: Readable, what: string): Promise<string> {
    const chunks: Buffer[] = [];
    try {
      for await (const chunk of source) {
        bytesLeft -= chunk.length;
        if (bytesLeft < 0) break;
        chunks.push(chunk);
      }
    } catch (error) {
      const { code = "" } = error as NodeJS.ErrnoException;
      throw usageError(`${what} cannot be read: ${FILE_PROBLEMS[code] ?? errorText(error)}.`);
    }
    if (bytesLeft >= 0) return decode(Buffer.concat(chunks), what);
    const reason = `${what} takes the message past its limit of 1 MiB. Send a file's path instead, or split it.`;
    throw new ParleyError("E_MESSAGE_TOO_LARGE", reason);
  }

  const attachments: Attachment[] = [];
  for (const name of files) {
    const content = await read(createReadStream(expandPath(name, process.cwd())), `The file "${name}"`);
    attachments.push({ type: "file", name, content });
  }
  const isPiped = message === "-" || (message === undefined && !process.stdin.isTTY);
  const text = isPiped ? (await read(process.stdin, "Standard input")).trimEnd() : (message ?? "");
  if (attachments.length > 0) return { text, attachments };
  if (!/\S/.test(text)) throw usageError("The message is empty. Give it as an argument, or on standard input.");
  return { text };
}

function decode(bytes: Buffer, what: string): string {
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    if (!text.includes("\0")) return text.replace(/\r\n?/g, "\n");
  } catch {
    // Reported below.
  }
  throw usageError(`${what} is binary, or text in UTF-16 or another encoding. Save it as UTF-8, or send its path.`);
}
