import { nameProblem } from "../broker/protocol/names.ts";
import { isObject } from "../lib/json.ts";
import { errorText } from "../lib/text.ts";
import { ParleyError } from "../types.ts";
import type { ParleyExtensionOptions, ParleyPresenceNameContext } from "./api/embedding.d.ts";

export function checkOptions(options: unknown): void {
  if (!isObject(options)) throw new TypeError("The options of registerParleyExtension must be an object.");
  if (options.resolvePresenceName !== undefined && typeof options.resolvePresenceName !== "function")
    throw new TypeError("resolvePresenceName must be a function.");
}

/** Applies an embedding application's `resolvePresenceName` to every name that is published. */
export class NamePolicy {
  private resolver: ParleyExtensionOptions["resolvePresenceName"];
  private hasBeenUsed = false;

  /** Throws if there is already another resolver, or if a name has been published without this one. */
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

  /** The name to publish. Throws if the resolver fails, so that the raw candidate is never published. */
  resolve(candidate: string | undefined, kind: ParleyPresenceNameContext["kind"]): string | undefined {
    const { resolver } = this;
    this.hasBeenUsed = true;
    if (!resolver) return candidate;
    try {
      const name: unknown = resolver(candidate, { kind });
      // An unhandled rejection from an async resolver would end Pi.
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
