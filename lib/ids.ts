import { createHash, randomUUID } from "node:crypto";

/** 48 random bits: short enough for a model to copy. Knowing an ID gives no access to its message. */
export function randomId(): string {
  return randomUUID().slice(-12);
}

/** Stands in for a value that is too long, or that must not be stored in the clear. `length` counts hex digits. */
export function digest(value: string, length = 32): string {
  return createHash("sha256").update(value).digest("hex").slice(0, length);
}
