import { realpathSync } from "node:fs";
import { dirname, relative, sep } from "node:path";
import type { ParleyClient } from "../broker/client.ts";
import { quoteName } from "../broker/protocol/names.ts";
import { within } from "../lib/async.ts";
import { putBounded } from "../lib/bounded-map.ts";
import type { Clock } from "../lib/clock.ts";
import { duration, oneLine } from "../lib/text.ts";
import { findRepository } from "./repository.ts";

/** An edit never waits longer than this for the broker. */
const ANSWER_WITHIN_MS = 250;
const REMEMBERED_FILES = 4096;
const MAX_NAMES = 3;

/** Tells a model, once for each file, that another session has just changed a file that it is changing. */
export class SharedFiles {
  private readonly mentioned = new Map<string, true>();

  constructor(
    private readonly client: Pick<ParleyClient, "connected" | "request">,
    private readonly clock: Clock,
  ) {}

  /** Call after the model has written to `file`, an absolute path. Returns a line for it to read, if any. */
  async changed(file: string): Promise<string | undefined> {
    const real = realpathSync.native(file);
    const repository = findRepository(dirname(real));
    if (!repository || !this.client.connected) return undefined;
    const path = relative(repository.root, real).replaceAll(sep, "/");
    const asking = this.client.request("touched", { repo: repository.commonDir, path }).catch(() => undefined);
    const others = await within(this.clock, ANSWER_WITHIN_MS, asking);
    if (!others?.length || this.mentioned.has(real)) return undefined;
    putBounded(this.mentioned, real, true, REMEMBERED_FILES);
    const who = others
      .slice(0, MAX_NAMES)
      .map(({ by, at }) => `${quoteName(by)} ${duration(this.clock.now() - at)} ago`);
    return `[parley: ${JSON.stringify(oneLine(path))} was also changed by ${who.join(", ")}. Check that you are not undoing each other's work.]`;
  }
}
