import { errorText } from "../lib/text.ts";
import { type ErrorCode, ParleyError } from "../types.ts";

export const EXIT = {
  ok: 0,
  failed: 1,
  usage: 2,
  recipient: 3,
  unknown: 4,
  timeout: 5,
  unanswered: 6,
  noBroker: 7,
  link: 8,
  /** What a shell reports for a program that SIGPIPE ended. */
  closedPipe: 141,
} as const;

const BY_CODE: Partial<Record<ErrorCode, number>> = {
  E_INVALID_MESSAGE: EXIT.usage,
  E_INVALID_NAME: EXIT.usage,
  E_INVALID_TARGET: EXIT.usage,
  E_MESSAGE_TOO_LARGE: EXIT.usage,
  E_NAME_TAKEN: EXIT.usage,
  E_AMBIGUOUS_TARGET: EXIT.recipient,
  E_MAILBOX_FULL: EXIT.recipient,
  E_MESSAGE_NOT_FOUND: EXIT.recipient,
  E_REPLY_TARGET: EXIT.recipient,
  E_SELF_TARGET: EXIT.recipient,
  E_SEND_UNSUPPORTED: EXIT.recipient,
  E_TARGET_DISCONNECTED: EXIT.recipient,
  E_TARGET_NOT_FOUND: EXIT.recipient,
  E_TARGET_REBOUND: EXIT.recipient,
  E_NOT_CONNECTED: EXIT.noBroker,
  E_PROTOCOL: EXIT.noBroker,
  E_TOO_MANY_SESSIONS: EXIT.noBroker,
  E_VERSION_UNSUPPORTED: EXIT.noBroker,
};

export function exitFor(code: ErrorCode | undefined): number {
  return (code && BY_CODE[code]) ?? EXIT.failed;
}

/** Ends a command. `details` joins the code and the reason in its JSON. */
export class Failure extends Error {
  constructor(
    readonly exit: number,
    readonly code: string,
    reason: string,
    readonly details: object = {},
  ) {
    super(reason);
  }

  static of(error: unknown): Failure {
    if (error instanceof Failure) return error;
    if (error instanceof ParleyError) return new Failure(exitFor(error.code), error.code, error.message);
    return new Failure(EXIT.failed, "E_FAILED", errorText(error));
  }
}

export function usageError(reason: string): Failure {
  return new Failure(EXIT.usage, "E_USAGE", reason);
}
