import { writeFileSync } from "node:fs";
import type { ExtensionAPI } from "@mariozechner/pi-coding-agent";
import { Type } from "@sinclair/typebox";

/** Loaded into every Pi under test, ahead of parley, to do what cannot be done from outside. */
export default function companion(pi: ExtensionAPI): void {
  pi.on("session_start", (event) => {
    const name = process.env.PARLEY_TEST_NAME;
    if (name && event.reason === "startup" && pi.getSessionName() !== name) pi.setSessionName(name);
    if (process.env.PARLEY_TEST_READY_FILE) writeFileSync(process.env.PARLEY_TEST_READY_FILE, "");
  });

  pi.registerCommand("test-reload", { description: "Reload extensions", handler: (_args, ctx) => ctx.reload() });

  pi.registerCommand("test-tree", {
    description: "Go to an entry, as /tree does",
    handler: async (args, ctx) => {
      const [entryId = "", summarize] = args.split(" ");
      await ctx.navigateTree(entryId, { summarize: summarize === "summarize" });
    },
  });

  pi.registerTool({
    name: "hold",
    label: "Hold",
    description: "Runs until the test releases it",
    parameters: Type.Object({ url: Type.String() }),
    async execute(_id, { url }, signal) {
      await fetch(url, { signal });
      return { content: [{ type: "text", text: "released" }], details: {} };
    },
  });
}
