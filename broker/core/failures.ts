/** Tells an expected failure from a bug. */
import { errorText } from "../../lib/text.ts";
import { ParleyError, type Refusal } from "../../types.ts";

/** The refusal for a failed journal write. Any other error is a bug, and is thrown again. */
export function storageRefusal(error: unknown): Refusal {
  if (error instanceof ParleyError) return { code: error.code, reason: error.message };
  throw error;
}

/** The refusal for any error. A bug is logged with its stack, and gets its own code. */
export function refusalFor(error: unknown, log: (text: string) => void): Refusal {
  if (error instanceof ParleyError) return storageRefusal(error);
  log(`A request failed on a bug: ${error instanceof Error ? error.stack : String(error)}`);
  return {
    code: "E_INTERNAL",
    reason: `The parley broker hit a bug (${errorText(error)}). Its stack is in broker.log. Please report it.`,
  };
}
