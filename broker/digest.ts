import { createHash } from "node:crypto";

/** Stands in for a value that is too long, or that must not be stored in the clear. `length` counts hex digits. */
export function digest(value: string, length = 32): string {
  return createHash("sha256").update(value).digest("hex").slice(0, length);
}
