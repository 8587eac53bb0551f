import { errorText } from "../types.ts";
import { rename } from "./identity.ts";
import type { Runtime } from "./runtime.ts";

/** Everything that the person sees and types. */
export function registerTerminal(runtime: Runtime): void {
  runtime.pi.registerCommand("alias", {
    description: "Name this session, for Pi and for parley",
    async handler(name, ctx) {
      const session = runtime.open(ctx);
      try {
        rename(session, name);
      } catch (error) {
        session.notify(errorText(error), "error");
      }
    },
  });
}
