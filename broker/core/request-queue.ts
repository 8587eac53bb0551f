import { Alarm, type Clock } from "../../lib/clock.ts";
import { TokenBucket } from "../../lib/token-bucket.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Transport } from "../protocol/types.ts";
import { HOLD, type Hold } from "./hold.ts";

const RETRY_MS = 10;
/** Above what a well-behaved client keeps in flight, so that its acknowledgements are always read. */
const MAX_QUEUED_BYTES = 16 * 1024 * 1024;
const BYTES_PER_REQUEST = 1024;

type Request = () => Hold | undefined;

/** Runs one connection's requests in order and within its rate. Over the rate they wait, and none is dropped. */
export class RequestQueue {
  private readonly waiting: { run: Request; bytes: number }[] = [];
  private bytes = 0;
  private readonly rate: TokenBucket;
  private readonly retry: Alarm;

  constructor(
    clock: Clock,
    private readonly transport: Transport,
  ) {
    this.rate = new TokenBucket(clock, { burst: LIMITS.requestBurst, perSecond: LIMITS.requestsPerSecond });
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
    if (this.rate.isEmpty || run() === HOLD) return false;
    this.rate.take(1);
    return true;
  }
}
