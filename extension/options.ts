import { nameProblem } from "../broker/names.ts";
import { errorText, ParleyError } from "../types.ts";

export interface ParleyPresenceNameContext {
  kind: "session" | "advertised";
}

export interface ParleyExtensionOptions {
  /** Decides every name that other sessions see. `candidate` is the Pi session's name, or the one to advertise. */
  resolvePresenceName?(candidate: string | undefined, context: ParleyPresenceNameContext): string;
}

/** An embedding application's say over published names. */
export class NamePolicy {
  constructor(private readonly options: ParleyExtensionOptions) {}

  /** The name to publish. Throws rather than let the raw candidate out. */
  resolve(candidate: string | undefined, kind: ParleyPresenceNameContext["kind"]): string | undefined {
    const { resolvePresenceName } = this.options;
    if (!resolvePresenceName) return candidate;
    try {
      const name: unknown = resolvePresenceName(candidate, { kind });
      if (typeof name !== "string") throw new Error("It must return a string.");
      const problem = nameProblem(name.trim());
      if (problem) throw new Error(problem);
      return name.trim();
    } catch (error) {
      throw new ParleyError("E_INVALID_NAME", `The application's resolvePresenceName failed: ${errorText(error)}`);
    }
  }
}
