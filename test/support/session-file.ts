import { existsSync, readFileSync } from "node:fs";

// biome-ignore lint/suspicious/noExplicitAny: Pi's events and entries differ by host, and tests assert on their shape
export type Json = Record<string, any>;

/** The entries that Pi has stored so far. It writes no file before the model's first answer. */
export function readEntries(file: string | undefined): Json[] {
  if (!file || !existsSync(file)) return [];
  const completeLines = readFileSync(file, "utf8").split("\n").slice(0, -1);
  return completeLines.map((line) => JSON.parse(line));
}

export function isMail(entry: Json): boolean {
  return entry.type === "custom_message" && entry.customType === "parley_message";
}
