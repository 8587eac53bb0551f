/** The types of `pi-parley/extension`. They import nothing, so they check against either distribution of Pi. */

/** Pi's `ExtensionAPI`, from either distribution. */
export interface PiExtensionApi {
  events: object;
  registerTool(tool: never): unknown;
}

export interface ParleyPresenceNameContext {
  kind: "session" | "advertised";
}

export interface ParleyExtensionOptions {
  /** Decides every name that other sessions see. `candidate` is the Pi session's name, or the one to advertise. */
  resolvePresenceName?(candidate: string | undefined, context: ParleyPresenceNameContext): string;
}

/** Adds parley to a Pi runtime, unless a copy is already there. Nothing starts until the session does. */
export function registerParleyExtension(pi: PiExtensionApi, options?: ParleyExtensionOptions): void;
export default registerParleyExtension;
