import { Caller } from "./client.ts";
import { useSandbox } from "./index.ts";
import type { ModelRequest } from "./model.ts";
import type { PiOptions } from "./sandbox.ts";

/** A real Pi named "pi" that has had one turn, and a caller named "peer". */
export async function piAndPeer({ config, ...options }: PiOptions & { config?: object | string } = {}) {
  const sandbox = await useSandbox();
  if (config) sandbox.config(config);
  const [[pi], peer] = await Promise.all([sandbox.online({ name: "pi", ...options }), Caller.join(sandbox, "peer")]);
  return { sandbox, pi, peer };
}

/** How often a request shows the model this peer text. */
export function timesShown(request: ModelRequest | undefined, text: string): number {
  return (request?.text ?? "").split(`> ${text}`).length - 1;
}
