import { createReadStream } from "node:fs";
import type { Readable } from "node:stream";
import { LIMITS } from "../broker/protocol/limits.ts";
import { errorText, oneLine } from "../lib/text.ts";
import { expandPath } from "../lib/user-path.ts";
import { ParleyError } from "../types.ts";

/** CRLF is sent as one byte, and a byte-order mark as none. The exact limit is checked on the text. */
const MAX_BYTES_READ = 2 * LIMITS.messageBytes + 3;
const FILE_PROBLEMS: Record<string, string> = {
  ENOENT: "there is no such file",
  EISDIR: "it is a directory",
  EACCES: "permission is denied",
};

/** Reads the files and streams of one message as text. It throws a ParleyError that names the one at fault. */
export class ContentReader {
  private bytesRead = 0;
  private textBytes = 0;

  file(path: string, cwd: string): Promise<string> {
    return this.stream(createReadStream(expandPath(path, cwd)), describeFile(path));
  }

  /** `what` starts a sentence. */
  async stream(source: Readable, what: string): Promise<string> {
    const chunks: Buffer[] = [];
    try {
      for await (const chunk of source) {
        this.bytesRead += chunk.length;
        if (this.bytesRead > MAX_BYTES_READ) break;
        chunks.push(chunk);
      }
    } catch (error) {
      const { code = "" } = error as NodeJS.ErrnoException;
      throw new ParleyError("E_INVALID_MESSAGE", `${what} cannot be read: ${FILE_PROBLEMS[code] ?? errorText(error)}.`);
    }
    const text = this.bytesRead > MAX_BYTES_READ ? undefined : decode(Buffer.concat(chunks), what);
    this.textBytes += Buffer.byteLength(text?.trimEnd() ?? "");
    if (text !== undefined && this.textBytes <= LIMITS.messageBytes) return text;
    const reason = `${what} takes the message past its limit of 1 MiB. Send a file's path instead, or split it.`;
    throw new ParleyError("E_MESSAGE_TOO_LARGE", reason);
  }
}

export function describeFile(path: string): string {
  return `The file "${oneLine(path)}"`;
}

function decode(bytes: Buffer, what: string): string {
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    if (!text.includes("\0")) return text.replace(/\r\n?/g, "\n");
  } catch {
    // Reported below.
  }
  const reason = `${what} is binary, or text in UTF-16 or another encoding. Save it as UTF-8, or send its path.`;
  throw new ParleyError("E_INVALID_MESSAGE", reason);
}
