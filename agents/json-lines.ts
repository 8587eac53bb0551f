import { closeSync, openSync, readSync, statSync } from "node:fs";
import { isObject, type JsonObject, parseObject } from "../lib/json.ts";

const CHUNK_BYTES = 1 << 20;

/** Follows a file of JSON lines that another program appends to. */
export class JsonLinesTail {
  private offset = 0;
  private partial = Buffer.alloc(0);

  constructor(private readonly path: string) {}

  /** The whole rows that were added since the last call. A file that has shrunk is read again from its start. */
  *newRows(): Generator<JsonObject> {
    const size = statSync(this.path, { throwIfNoEntry: false })?.size ?? 0;
    if (size < this.offset) [this.offset, this.partial] = [0, Buffer.alloc(0)];
    if (size === this.offset) return;
    const descriptor = openSync(this.path, "r");
    try {
      while (this.offset < size) {
        const chunk = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, size - this.offset));
        const length = readSync(descriptor, chunk, 0, chunk.length, this.offset);
        if (length === 0) return;
        this.offset += length;
        const bytes = Buffer.concat([this.partial, chunk.subarray(0, length)]);
        const end = bytes.lastIndexOf("\n") + 1;
        this.partial = bytes.subarray(end);
        for (const line of bytes.toString("utf8", 0, end).split("\n")) {
          const row = line && parseObject(line);
          if (row) yield row;
        }
      }
    } finally {
      closeSync(descriptor);
    }
  }
}

/** The value at a path in data whose shape nobody has promised. */
export function valueAt(value: unknown, ...path: string[]): unknown {
  return path.reduce((inner, key) => (isObject(inner) ? inner[key] : undefined), value);
}

export function stringAt(value: unknown, ...path: string[]): string | undefined {
  const found = valueAt(value, ...path);
  return typeof found === "string" ? found : undefined;
}

export function numberAt(value: unknown, ...path: string[]): number | undefined {
  const found = valueAt(value, ...path);
  return typeof found === "number" ? found : undefined;
}

/** The text of a message's content, which is a string or a list of blocks. */
export function contentText(content: unknown): string {
  if (typeof content === "string") return content;
  return Array.isArray(content) ? content.map((block) => stringAt(block, "text") ?? "").join("\n") : "";
}
