/** What the broker says to the process that started it. Importing this file ends the process on an old Node. */
import { writeSync } from "node:fs";
import { errorText } from "../../lib/text.ts";
import { READY_LINE } from "../protocol/types.ts";
import { checkNode } from "./platform.ts";

export function reportReady(): void {
  tell(1, READY_LINE);
}

export function exitWithCause(error: unknown): never {
  tell(2, errorText(error));
  process.exit(1);
}

function tell(descriptor: number, text: string): void {
  try {
    writeSync(descriptor, `${text}\n`);
  } catch {
    // The starter has gone. Others may still want this broker.
  }
}

try {
  checkNode();
} catch (error) {
  exitWithCause(error);
}
