import { randomUUID } from "node:crypto";

/** 48 random bits: short enough for a model to copy. Knowing an ID gives no access to its message. */
export function randomId(): string {
  return randomUUID().slice(-12);
}
