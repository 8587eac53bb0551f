import type { ExtensionAPI, ExtensionContext } from "@mariozechner/pi-coding-agent";
import type { Config } from "../config.ts";
import { errorText } from "../lib/text.ts";
import { ParleyError } from "../types.ts";
import { Channels } from "./api/channels.ts";
import { NamePolicy } from "./options.ts";
import type { ParleySession } from "./session.ts";

type Parts = typeof import("./parts.ts");
type Listener = (data: unknown) => void;

/** Time for Pi to draw itself and take input. */
const OPEN_AFTER_MS = 100;

/**
 * One loading of the extension. Pi makes a new one for each reload and each session.
 *
 * Pi's loader spends most of a millisecond on each file, so only what has to be registered is imported
 * up front. The rest is in `parts.ts`, which is loaded just after start-up, or when it is first needed.
 */
export class Runtime {
  readonly names = new NamePolicy();
  readonly channels = new Channels();
  /** Present once they have loaded. */
  parts: Parts | undefined;
  /** Present from its opening to its shutdown. */
  session: ParleySession | undefined;
  hasEnded = false;
  private loading: Promise<Parts> | undefined;
  private opening: Promise<ParleySession> | undefined;
  private scheduled: { ctx: ExtensionContext; timer: NodeJS.Timeout } | undefined;
  private readonly listeners = new Map<string, Listener>();
  private readonly subscriptions: (() => void)[] = [];
  private readonly owed = new Set<Promise<void>>();

  constructor(
    readonly pi: ExtensionAPI,
    readonly config: Config,
  ) {}

  load(): Promise<Parts> {
    this.loading ??= import("./parts.ts").then((parts) => {
      parts.serveRequests(this);
      this.parts = parts;
      return parts;
    });
    return this.loading;
  }

  /** The session, started now if it has not been: some hosts announce it twice, and an embedder may not at all. */
  async open(ctx: ExtensionContext): Promise<ParleySession> {
    clearTimeout(this.scheduled?.timer);
    this.opening ??= this.load().then((parts) => {
      if (this.hasEnded) throw ended();
      return parts.startSession(this, ctx);
    });
    const session = await this.opening;
    if (this.hasEnded) throw ended();
    return session;
  }

  openSoon(ctx: ExtensionContext): void {
    const open = (): Promise<unknown> =>
      this.open(ctx).catch(
        (error) => this.hasEnded || ctx.ui.notify(`parley could not start: ${errorText(error)}`, "error"),
      );
    // The context throws if Pi has dropped this runtime without a shutdown.
    this.scheduled ??= { ctx, timer: setTimeout(() => open().catch(() => {}), OPEN_AFTER_MS) };
  }

  /** The session, without further delay if it was about to open. Undefined when there is none to be had. */
  async hurry(): Promise<ParleySession | undefined> {
    await (this.scheduled ? this.open(this.scheduled.ctx) : this.opening)?.catch(() => {});
    return this.session;
  }

  /**
   * Subscribes on `pi.events` to requests that `parts.ts` will `listen` for. One that comes before
   * then is passed on when it has loaded.
   */
  expect(event: string): void {
    this.subscribe(event, (data) => {
      const passOn = (request: unknown): void => this.listeners.get(event)?.(request);
      if (this.session) return passOn(data);
      // A copy, because the caller may reuse its object.
      const request = typeof data === "object" ? { ...data } : data;
      this.owe(Promise.all([this.load(), this.hurry()]).then(() => passOn(request)));
    });
  }

  listen(expected: string, listener: Listener): void {
    this.listeners.set(expected, listener);
  }

  /** Listens on `pi.events` past shutdown, when other extensions may still ask for something, until `stopListening`. */
  subscribe(event: string, listener: Listener): void {
    this.subscriptions.push(this.pi.events.on(event, listener));
  }

  /** For when a successor has come. Older hosts would go on calling both. */
  stopListening(): void {
    for (const unsubscribe of this.subscriptions.splice(0)) unsubscribe();
  }

  /**
   * Emits the answer to another extension's request. Newer hosts refuse an event after shutdown, so
   * shutdown waits for it: `answer` must settle as soon as the session has closed.
   */
  answer(event: string, answer: Promise<object>): void {
    this.owe(answer.then((data) => this.pi.events.emit(event, data)));
  }

  async shutDown(reason: string): Promise<void> {
    const { session } = this;
    clearTimeout(this.scheduled?.timer);
    this.hasEnded = true;
    this.session = undefined;
    await session?.close(reason);
    while (this.owed.size > 0) await Promise.all(this.owed);
  }

  private owe(work: Promise<void>): void {
    // It fails when Pi has dropped this runtime without a shutdown, and the asker with it.
    const done: Promise<void> = work.catch(() => {}).finally(() => this.owed.delete(done));
    this.owed.add(done);
  }
}

function ended(): ParleyError {
  return new ParleyError("E_NOT_CONNECTED", "This session has ended.");
}
