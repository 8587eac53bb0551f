import type { Host } from "./host.ts";
import type { Inbox } from "./inbox.ts";

/** The most that one batch or result takes, however large the window. */
const MAX_BYTES = 120_000;
const UNKNOWN_WINDOW_BYTES = 24_000;
/** Tokens left for the model's own answer: an eighth of the window, up to this. */
const MAX_RESERVE = 8192;
/** The part of the free context that parley may fill at once. */
const SHARE = 0.75;

/**
 * How much text may still go into the model's context. It counts one token for each UTF-8 byte, which no
 * tokeniser exceeds, so text that tokenises badly fits too.
 */
export class ContextBudget {
  /** Tool results that answer the latest response. The host cannot count them until they are stored. */
  private results: { responseId?: string; bytes: number } = { bytes: 0 };

  constructor(
    private readonly host: Pick<Host, "state" | "details" | "freeContext" | "maxTextBytes">,
    private readonly inbox: Pick<Inbox, "at">,
  ) {}

  /** In bytes. */
  room(): number {
    const limit = Math.min(MAX_BYTES, this.host.maxTextBytes ?? MAX_BYTES);
    const { context } = this.host.details();
    const reported = context && context.window - (context.tokens ?? context.window / 2) - this.bytesAt("stored");
    const free = this.host.freeContext?.() ?? reported;
    if (free === undefined) return Math.min(limit, UNKNOWN_WINDOW_BYTES);
    const reserve = Math.min(MAX_RESERVE, (context?.window ?? 0) / 8);
    const room = SHARE * (free - reserve) - this.bytesAt("presented") - this.resultBytes();
    return Math.max(0, Math.min(limit, Math.floor(room)));
  }

  /** Counts a tool result. */
  spend(text: string): void {
    const bytes = this.resultBytes() + Buffer.byteLength(text);
    this.results = { responseId: this.host.state().lastResponse?.id, bytes };
  }

  private resultBytes(): number {
    const { phase, lastResponse } = this.host.state();
    return phase !== "idle" && lastResponse && lastResponse.id === this.results.responseId ? this.results.bytes : 0;
  }

  private bytesAt(stage: "presented" | "stored"): number {
    return this.inbox.at(stage).reduce((sum, { bytes }) => sum + bytes, 0);
  }
}
