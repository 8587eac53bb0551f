import type { ExtensionAPI } from "@mariozechner/pi-coding-agent";
import { loadConfig } from "../config.ts";
import { PARLEY_EXTENSION_REGISTER_EVENT, PARLEY_EXTENSION_REGISTRY_READY_EVENT } from "../extension-api.ts";
import { isObject } from "../lib/json.ts";
import type { ParleyExtensionOptions } from "./api/embedding.d.ts";
import { serveOutbox } from "./api/outbox.ts";
import { checkOptions } from "./options.ts";
import { Runtime } from "./runtime.ts";
import { serveRelays } from "./subagents/relay.ts";
import { registerSurface } from "./surface.ts";

/** Copies of parley share no module, and on some hosts no object, so they find each other with an event. */
const CLAIM_EVENT = "pi-parley:extension-runtime-claim:v1";

type Configure = (options: ParleyExtensionOptions) => void;

/** Adds parley to a Pi runtime, unless a copy is already there. Nothing starts until the session does. */
export function registerParleyExtension(pi: ExtensionAPI, options: ParleyExtensionOptions = {}): void {
  checkOptions(options);
  if (deferToOwner(pi, options)) return;

  const runtime = new Runtime(pi, loadConfig());
  runtime.names.configure(options);
  const { enabled, problems } = runtime.config;
  if (enabled) {
    registerSurface(runtime);
    serveRelays(runtime);
    pi.on("session_start", () => runtime.channels.sessionAnnounced());
    runtime.subscribe(PARLEY_EXTENSION_REGISTER_EVENT, (registration) => {
      if (!runtime.hasEnded) runtime.channels.register(registration);
    });
  } else if (problems.length > 0) {
    pi.on("session_start", (_event, ctx) => runtime.reportConfigProblems(ctx));
  }
  pi.on("session_shutdown", ({ reason }) => runtime.shutDown(reason));
  // A request gets a result even when parley is off.
  serveOutbox(runtime, enabled);
  answerClaims(runtime, (later) => runtime.names.configure(later));
  if (enabled) pi.events.emit(PARLEY_EXTENSION_REGISTRY_READY_EVENT, { version: 1 });
}

/** Says whether another copy owns this runtime, and if so gives it the options. */
function deferToOwner(pi: ExtensionAPI, options: ParleyExtensionOptions): boolean {
  const owners: (Configure | undefined)[] = [];
  pi.events.emit(CLAIM_EVENT, { version: 1, claim: (configure?: Configure) => void owners.push(configure) });
  // After the emit, because Pi swallows what is thrown inside one.
  for (const configure of owners) {
    if (configure) configure(options);
    else if (options.resolvePresenceName)
      throw new Error("Another copy of parley is loaded, and cannot take resolvePresenceName. Update or remove it.");
  }
  return owners.length > 0;
}

/** Tells later copies that this one serves the runtime. After shutdown, a claim means that the successor has loaded. */
function answerClaims(runtime: Pick<Runtime, "subscribe" | "hasEnded" | "stopListening">, configure: Configure): void {
  runtime.subscribe(CLAIM_EVENT, (request) => {
    if (!isObject(request) || request.version !== 1 || typeof request.claim !== "function") return;
    if (runtime.hasEnded) runtime.stopListening();
    else request.claim(configure);
  });
}
