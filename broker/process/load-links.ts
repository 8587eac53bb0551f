import { createRequire } from "node:module";

/**
 * Loads federation on first use. It uses `require`, which is synchronous and goes through tsx's hook.
 * scripts/bundle-broker.mjs replaces this file, since the bundler cannot follow `createRequire`.
 */
export function loadLinks(): typeof import("../links/links.ts") {
  return createRequire(import.meta.url)("../links/links.ts");
}
