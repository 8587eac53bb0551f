import { Alarm, type Clock } from "../../lib/clock.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Transport } from "../protocol/types.ts";
import { HOLD } from "./addressing.ts";

const RETRY_MS = 10;
/** Above what a well-behaved client keeps in flight, so that its acknowledgements are always read. */
const MAX_QUEUED_BYTES = 16 * 1024 * 1024;
const BYTES_PER_REQUEST = 1024;

type Request = () => typeof HOLD | undefined;

/** Runs one connection's requests in order and within its rate. Too many slow the sender down; none is dropped. */
export class RequestQueue {
  private readonly waiting: { run: Request; bytes: number }[] = [];
  private bytes = 0;
  private tokens: number = LIMITS.requestBurst;
  private refilledAt: number;
  private readonly retry: Alarm;

  constructor(
    private readonly clock: Clock,
    private readonly transport: Transport,
  ) {
    this.refilledAt = clock.monotonic();
    this.retry = new Alarm(clock, () => this.drain());
  }

  push(run: Request, frameLength: number): void {
    if (this.waiting.length === 0 && this.attempt(run)) return;
    const bytes = frameLength + BYTES_PER_REQUEST;
    this.waiting.push({ run, bytes });
    this.bytes += bytes;
    if (this.bytes > MAX_QUEUED_BYTES) this.transport.pause();
    this.retry.set(RETRY_MS);
  }

  clear(): void {
    this.waiting.length = 0;
    this.retry.clear();
  }

  private drain(): void {
    for (let next = this.waiting[0]; next && this.attempt(next.run); next = this.waiting[0]) {
      this.waiting.shift();
      this.bytes -= next.bytes;
    }
    if (this.bytes <= MAX_QUEUED_BYTES) this.transport.resume();
    if (this.waiting.length > 0) this.retry.set(RETRY_MS);
  }

  private attempt(run: Request): boolean {
    const now = this.clock.monotonic();
    this.tokens = Math.min(
      LIMITS.requestBurst,
      this.tokens + ((now - this.refilledAt) * LIMITS.requestsPerSecond) / 1000,
    );
    this.refilledAt = now;
    if (this.tokens < 1 || run() === HOLD) return false;
    this.tokens--;
    return true;
  }
}
