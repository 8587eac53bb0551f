import { nameProblem } from "../broker/protocol/names.ts";
import { isObject } from "../lib/json.ts";
import { errorText } from "../lib/text.ts";
import { ParleyError } from "../types.ts";

export interface ParleyPresenceNameContext {
  kind: "session" | "advertised";
}

export interface ParleyExtensionOptions {
  /** Decides every name that other sessions see. `candidate` is the Pi session's name, or the one to advertise. */
  resolvePresenceName?(candidate: string | undefined, context: ParleyPresenceNameContext): string;
}

export function checkOptions(options: unknown): void {
  if (!isObject(options)) throw new TypeError("The options of registerParleyExtension must be an object.");
  if (options.resolvePresenceName !== undefined && typeof options.resolvePresenceName !== "function")
    throw new TypeError("resolvePresenceName must be a function.");
}

/** An embedding application's say over published names. */
export class NamePolicy {
  private resolver: ParleyExtensionOptions["resolvePresenceName"];
  private hasBeenUsed = false;

  /** Throws for a resolver that could not govern every name of this session. */
  configure(options: ParleyExtensionOptions): void {
    checkOptions(options);
    const { resolvePresenceName } = options;
    if (!resolvePresenceName || resolvePresenceName === this.resolver) return;
    if (this.resolver) throw new Error("Another extension has already given parley a different resolvePresenceName.");
    if (this.hasBeenUsed) {
      throw new Error(
        "resolvePresenceName came after parley had published this session's name. Call registerParleyExtension from the extension's factory.",
      );
    }
    this.resolver = resolvePresenceName;
  }

  /** The name to publish. Throws rather than let the raw candidate out. */
  resolve(candidate: string | undefined, kind: ParleyPresenceNameContext["kind"]): string | undefined {
    const { resolver } = this;
    this.hasBeenUsed = true;
    if (!resolver) return candidate;
    try {
      const name: unknown = resolver(candidate, { kind });
      // The rejection of an async resolver would end Pi.
      if (name instanceof Promise) name.catch(() => {});
      if (typeof name !== "string") throw new Error("It must return a string.");
      const problem = nameProblem(name.trim());
      if (problem) throw new Error(problem);
      return name.trim();
    } catch (error) {
      throw new ParleyError("E_INVALID_NAME", `The application's resolvePresenceName failed: ${errorText(error)}`);
    }
  }
}
